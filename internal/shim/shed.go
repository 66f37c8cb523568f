package shim

import (
	"debug/elf"
	"os"
	"runtime/debug"

	"golang.org/x/sys/unix"
)

// shedStartUp gives back what the initialisers of the whole binary touched, which a shim never needs again.
// Whatever it does need of the file comes back from the page cache. Failing costs only memory.
func shedStartUp() {
	self, err := elf.Open("/proc/self/exe")
	if err != nil {
		return
	}
	defer self.Close()
	debug.FreeOSMemory()
	// Only a binary with fixed addresses is surely as the file has it, wherever it cannot write.
	if self.Type != elf.ET_EXEC {
		return
	}
	for _, segment := range self.Progs {
		if segment.Type == elf.PT_LOAD && segment.Flags&elf.PF_W == 0 {
			into := segment.Vaddr % uint64(os.Getpagesize())
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, uintptr(segment.Vaddr-into), uintptr(segment.Filesz+into), unix.MADV_DONTNEED)
		}
	}
}
