package shim

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"golang.org/x/sys/unix"
)

// shedStartUp gives back what the initialisers of the whole binary touched, which a shim never needs again.
// Whatever it does need of the code comes back from the page cache. Failing costs only memory.
func shedStartUp() {
	debug.FreeOSMemory()
	maps, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(maps)) {
		var from, to uintptr
		var mode, offset, device string
		var inode uint64
		if _, err := fmt.Sscanf(line, "%x-%x %s %s %s %d", &from, &to, &mode, &offset, &device, &inode); err != nil {
			continue
		}
		// Only code is surely as the file has it. Read-only data may have been relocated.
		if inode != 0 && strings.Contains(mode, "x") && !strings.Contains(mode, "w") {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, from, to-from, unix.MADV_DONTNEED)
		}
	}
}
