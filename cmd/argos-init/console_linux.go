package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/argos/argos/internal/trusted/tpmid"
)

const (
	// reset ends any escape sequence that the firmware left open, resets the
	// terminal, and erases both what it shows and what has scrolled off it.
	reset      = "\x18\x1b\\\x1bc\x1b[H\x1b[2J\x1b[3J"
	hideCursor = "\x1b[?25l"

	quoteWidth     = 76 // too short to wrap
	quotesPerCode  = 16 // fewer than a terminal has rows
	ownWordsPrefix = "argos-init: "
)

// A console is the screen and the serial port. An auditor copies the
// confirmation code from it, so nobody else may put a line like that there, or
// push it off.
//
// The screen takes only our own words, a few lines in all. Whatever the settings,
// the network or another process worded goes to Write, and so to the serial port.
type console struct {
	mu             sync.Mutex
	screen, serial io.Writer
	codeLine       string
	quotes         int // lines quoted so far
}

// clear removes all that the firmware and the kernel have printed, which
// includes the operator's descriptions of boot entries.
func (c *console) clear() {
	fmt.Fprint(c.screen, reset+hideCursor)
	fmt.Fprint(c.serial, reset+"\n")
}

// say shows a line of our own words.
func (c *console) say(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fmt.Fprintln(c.screen, ownWordsPrefix+line)
	fmt.Fprintln(c.serial, ownWordsPrefix+line)
}

func (c *console) showCode(code tpmid.Code) {
	c.codeLine = "confirmation code " + code.String()
	c.say(c.codeLine)
}

// Write quotes foreign text on the serial port, as printable ASCII in marked
// lines. It repeats the code before those can scroll it away.
func (c *console) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for line := range strings.Lines(string(p)) {
		text := strings.Map(printable, strings.TrimSuffix(line, "\n"))
		for part := range slices.Chunk([]byte(text), quoteWidth) {
			fmt.Fprintf(c.serial, "| %s\n", part)
			c.quotes++
			if c.quotes%quotesPerCode == 0 {
				fmt.Fprintln(c.serial, ownWordsPrefix+c.codeLine)
			}
		}
	}
	return len(p), nil
}

func printable(r rune) rune {
	if r < ' ' || r > '~' {
		return '?'
	}
	return r
}

// openTerminal leaves out a terminal that is absent, or that we cannot keep to ourselves.
func openTerminal(path string, seize ...func(fd int) error) io.Writer {
	file, err := os.OpenFile(path, os.O_WRONLY|unix.O_NOCTTY, 0)
	if err != nil {
		return io.Discard
	}
	for _, step := range seize {
		if err := step(int(file.Fd())); err != nil {
			file.Close()
			return io.Discard
		}
	}
	return file
}

// ignoreInput keeps what is typed from being echoed, and from stopping the output.
func ignoreInput(fd int) error {
	modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	if err != nil {
		return err
	}
	modes.Iflag = 0
	modes.Lflag = 0
	return unix.IoctlSetTermios(fd, unix.TCSETS, modes)
}

// seizeScreen turns the keyboard off, whose keys could also switch to another
// virtual terminal, and sends the kernel's messages to one that is never shown.
func seizeScreen(fd int) error {
	const (
		setKeyboardMode = 0x4b45 // KDSKBMODE
		keyboardOff     = 4      // K_OFF
		redirectKernel  = 11     // TIOCL_SETKMSGREDIRECT
		hiddenTerminal  = 63     // beyond the function keys
	)
	if err := unix.IoctlSetInt(fd, setKeyboardMode, keyboardOff); err != nil {
		return err
	}
	hidden, err := os.OpenFile(fmt.Sprint("/dev/tty", hiddenTerminal), os.O_WRONLY|unix.O_NOCTTY, 0) // creates it
	if err != nil {
		return err
	}
	defer hidden.Close()

	request := [2]byte{redirectKernel, hiddenTerminal}
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.TIOCLINUX, uintptr(unsafe.Pointer(&request)))
	if errno != 0 {
		return errno
	}
	return nil
}
