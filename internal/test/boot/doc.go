// Package boot tests the appliance under QEMU, with OVMF and a software TPM.
package boot
