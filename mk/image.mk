# The appliance. `make image` keeps the kernel that it downloaded first; remove
# $(KERNEL_DIR) for a newer one, or set KERNEL_PACKAGE and STUB_PACKAGE.
# IMAGE_FLAGS adds flags of `argos image build`.
KERNEL_DIR ?= .tools/kernel
IMAGE_PROGRAMS := .tools/amd64

.PHONY: image vm

# The image's programs are for x86-64, whatever this machine is.
image: build ## Build the appliance, bin/argos.efi, on Debian's kernel
	scripts/vm/fetch-kernel.sh $(KERNEL_DIR)
	CGO_ENABLED=0 GOOS=linux GOARCH=amd64 $(GOBUILD) -o $(IMAGE_PROGRAMS)/ \
		./cmd/argos-init ./cmd/argos-monitor ./cmd/argos-enclave ./cmd/argos
	bin/argos image build --kernel $(KERNEL_DIR)/vmlinuz --modules $(KERNEL_DIR)/modules --stub $(KERNEL_DIR)/stub \
		--init $(IMAGE_PROGRAMS)/argos-init --monitor $(IMAGE_PROGRAMS)/argos-monitor \
		--enclave $(IMAGE_PROGRAMS)/argos-enclave --argos $(IMAGE_PROGRAMS)/argos $(IMAGE_FLAGS) -o bin/argos.efi
	{ sha256sum bin/argos.efi; cat $(KERNEL_DIR)/packages; go env GOVERSION; } | tee bin/argos.efi.txt

vm: image ## Boot the appliance under QEMU with a software TPM
	scripts/vm/run.sh bin bin/argos.efi .tools/vm $(or $(VM_PORT),8443)
