# A release's measured programs are the very files that `make build` wrote.
# CLIENTS adds archives of the client alone, as in CLIENTS="darwin/arm64 windows/amd64".

.PHONY: release release-check

release: build web ## Write archives, a .deb and the programs' measurements to dist/
	@scripts/install-packages scripts/packages/release.txt
	GOBUILD="$(GOBUILD)" VERSION="$(VERSION)" CLIENTS="$(CLIENTS)" packaging/release.sh $(notdir $(TRUSTED)) argos-static

release-check: release ## Install the archive and the .deb's files outside the checkout, and run the demo from each
	packaging/check.sh
