package progress

import (
	"bufio"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestATerminalShowsTheCountAndIsClearedAtTheEnd(t *testing.T) {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	defer screen.Close()
	require.NoError(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	defer terminal.Close()

	line := Start(terminal, "Reading\a")
	line.Step()
	line.Expect(3)
	shown := bufio.NewReader(screen)
	_, err = shown.ReadString(':')
	require.NoError(t, err)
	line.Stop()
	line.Stop()
	fmt.Fprint(terminal, "$")
	rest, err := shown.ReadString('$')
	require.NoError(t, err)
	assert.Regexp(t, `^ 1 of 3 \([\d.]+ s\)[^\a]*\r\x1b\[K\$$`, rest)
}
