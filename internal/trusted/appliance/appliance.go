// Package appliance holds what the image builder and the appliance's first
// process must agree on: the kernel command line, the files in the image, and
// the format of a site's settings.
package appliance

// CommandLine is the only kernel command line that the appliance runs under.
// Without no_timer_check, a virtual machine on a busy host panics at boot.
const CommandLine = "console=tty0 console=ttyS0,115200 quiet panic=10 oops=panic no_timer_check" +
	" lockdown=confidentiality module.sig_enforce=1 nohibernate sysctl.kernel.sysrq=0" +
	" intel_iommu=on amd_iommu=force_isolation iommu.passthrough=0 iommu.strict=1 efi=disable_early_pci_dma" +
	" slab_nomerge randomize_kstack_offset=on vsyscall=none debugfs=off"

// The files of the initial RAM file system, which is the only one.
const (
	InitPath    = "/init"
	MonitorPath = "/bin/argos-monitor"
	EnclavePath = "/bin/argos-enclave"
	ServerPath  = "/bin/argos"
	DriversPath = "/modules/drivers.json" // a list of [Driver]
)

// A Driver is a kernel module with the modules that it needs.
type Driver struct {
	Aliases []string `json:"aliases"` // patterns for the devices that it serves; none means always
	Files   []string `json:"files"`   // in the order of loading
}
