// Command argos-init is the first process of the Argos appliance. It checks the
// machine, shows its confirmation code and locks the kernel down. Then it starts
// the monitor and two unprivileged processes, for the network and for HTTP, and
// reboots when one of them ends. It offers no shell and mounts no disk.
package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/argos/argos/internal/trusted/sandbox"
)

const rebootDelay = 15 * time.Second // time to read the console

func main() {
	log.SetFlags(0)
	log.SetPrefix(ownWordsPrefix)
	if len(os.Args) > 2 && os.Args[0] == confinerName {
		log.Fatal(sandbox.Service(os.Args[1]).Exec(os.Args[2:]))
	}
	if os.Getpid() != 1 {
		log.Fatal("this is the first process of the appliance; `argos image build` puts it into an image")
	}

	m := machine{root: "/", system: linux{}, console: &console{screen: io.Discard, serial: os.Stderr}}
	err := m.boot()
	m.console.say(fmt.Sprintf("fatal: %s; serving nothing, and rebooting in %v", err, rebootDelay))
	_ = unix.Kill(-1, unix.SIGKILL)
	time.Sleep(rebootDelay)
	_ = unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART) // failing that, our exit makes the kernel panic and reboot
}
