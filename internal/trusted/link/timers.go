package link

import "time"

// TimerSlack is how late the kernel may fire the timers of a process that serves
// a link. Each message wakes the Go runtime's monitor thread, which then naps in
// steps of 20 µs. On a virtual machine those naps cost a fifth of a small query.
const TimerSlack = time.Millisecond
