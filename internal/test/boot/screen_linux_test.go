package boot

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"
)

// withScreen gives a machine a display, and a socket for QEMU's commands.
const withScreen = "-device VGA,romfile= -qmp unix:qmp.socket,server=on,wait=off"

// control runs commands of QEMU's monitor, one after the other.
func (m machine) control(t *testing.T, commands ...string) {
	conn := must(net.Dial("unix", m.path("qmp.socket")))
	defer conn.Close()
	replies := bufio.NewReader(conn)
	send := func(request string) {
		fmt.Fprintln(conn, request)
		for {
			reply := must(replies.ReadString('\n'))
			if strings.HasPrefix(reply, `{"error"`) {
				t.Fatalf("%s: %s", request, reply)
			}
			if strings.HasPrefix(reply, `{"return"`) {
				return
			}
		}
	}
	send(`{"execute": "qmp_capabilities"}`)
	for _, command := range commands {
		send(fmt.Sprintf(`{"execute": "human-monitor-command", "arguments": {"command-line": %q}}`, command))
	}
}

// screen returns the display's pixels.
func (m machine) screen(t *testing.T) []byte {
	m.control(t, "screendump screen.ppm")
	return must(os.ReadFile(m.path("screen.ppm")))
}

var codeLine = regexp.MustCompile(`(?m)^argos-init: confirmation code (\S+)`)

// shownCode returns the only code that a serial console has shown since it was last cleared.
func shownCode(t *testing.T, console string) string {
	t.Helper()
	matches := codeLine.FindAllStringSubmatch(sinceCleared(console), -1)
	if len(matches) == 0 {
		t.Fatal("the console shows no code")
	}
	for _, match := range matches {
		if match[1] != matches[0][1] {
			t.Fatalf("the console shows %s and %s", matches[0][1], match[1])
		}
	}
	return matches[0][1]
}

func sinceCleared(console string) string { return console[strings.LastIndex(console, "[2J")+1:] }

// testForgedLines lets the firmware print false lines from a boot entry's
// description, and then tries the keyboard, the kernel's messages and the log.
// Not a pixel may differ from an honest boot's screen.
func (s *site) testForgedLines(t *testing.T) {
	const falseCode = "0000-1111-2222-3333-4444-5555-6666-7777"
	falseEK := "argos-init: EK fingerprint " + strings.Repeat("0", 64)
	m := s.machine.clone(t)
	m.bootNext("\r\n"+falseEK+"\r\nargos-init: confirmation code "+falseCode+"\r\n", bootFile, "")
	port := freePort()
	vm := m.boot(t, s.shell, port, withScreen)
	console := vm.await(t, addressed, loaded)

	contains(t, console, "\n"+falseEK+"\n") // the firmware did print it
	if strings.Contains(sinceCleared(console), falseEK) || shownCode(t, console) != s.code {
		t.Error("the false lines are still on the serial console")
	}
	if !bytes.Equal(m.screen(t), s.screen) {
		t.Fatal("the screen is not that of an honest boot")
	}

	m.control(t, "sendkey a", "sendkey ret", "sendkey alt-f2", "nmi")
	vm.await(t, "NMI received")
	auditor := s.auditor(t, "https://127.0.0.1:"+port, "argos.efi")
	auditor.fails(t, 3, enroll+" --confirm "+falseCode, "code")
	auditor.run(t, enroll+" --confirm "+s.code)
	auditor.run(t, query, "26", "level measured")
	if !bytes.Equal(m.screen(t), s.screen) {
		t.Error("the screen changed after the code was shown")
	}
}
