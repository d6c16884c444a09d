// Package appliance holds what the image builder and the appliance's first
// process must agree on: the kernel command line, the files in the image, and
// the format of a site's settings.
package appliance

// The only kernel command lines that the appliance runs under. Images that were
// built with one must stay measurable, so never change one: add another.
const (
	// CommandLine is the usual one.
	CommandLine = beforeEarlyDMA + " efi=disable_early_pci_dma" + afterEarlyDMA
	// EarlyDMACommandLine is for boards that hang under the usual one. It lets PCI
	// devices write to memory from the firmware's end until the kernel's IOMMU is on.
	EarlyDMACommandLine = beforeEarlyDMA + afterEarlyDMA

	// Without no_timer_check, a virtual machine on a busy host panics at boot.
	beforeEarlyDMA = "console=tty0 console=ttyS0,115200 quiet panic=10 oops=panic no_timer_check" +
		" lockdown=confidentiality module.sig_enforce=1 nohibernate sysctl.kernel.sysrq=0" +
		" intel_iommu=on amd_iommu=force_isolation iommu.passthrough=0 iommu.strict=1"
	afterEarlyDMA = " slab_nomerge randomize_kstack_offset=on vsyscall=none debugfs=off"
)

// ResolverPath names the name server. It belongs to the process that keeps the network.
const ResolverPath = "/etc/resolv.conf"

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
