package image

import (
	"bytes"
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/argos/argos/internal/trusted/appliance"
)

// networkDrivers serve the common cards that work without firmware files. One
// that the kernel does not have as a module is built in or left out.
var networkDrivers = []string{
	"virtio_pci", "virtio_net", "vmxnet3", "hv_vmbus", "hv_netvsc", "ena", "gve", // virtual machines
	"e1000", "e1000e", "igb", "igbvf", "igc", "ixgbe", "ixgbevf", "i40e", "iavf", "ice", // Intel
	"tg3", "bnxt_en", "mlx5_core", "r8169", // Broadcom, Mellanox, Realtek
}

// settingsDriver reads UEFI variables, and belongs to no device.
const settingsDriver = "efivarfs"

// A moduleSet gathers modules of one kernel for the image.
type moduleSet struct {
	release string
	sources map[string]string              // by module name
	info    map[string]map[string][]string // by module name, then field
	files   map[string][]byte              // by path in the image
}

// collectDrivers returns the image's files under /modules.
func collectDrivers(folder, release string, extra []string) (map[string][]byte, error) {
	sources, err := findModules(folder, release)
	if err != nil {
		return nil, err
	}
	set := moduleSet{
		release: release,
		sources: sources,
		info:    map[string]map[string][]string{},
		files:   map[string][]byte{},
	}

	var drivers []appliance.Driver
	for _, name := range set.driverNames(extra) {
		var driver appliance.Driver
		if err := set.add(&driver, name, nil); err != nil {
			return nil, err
		}
		if name != settingsDriver {
			driver.Aliases = set.info[name]["alias"]
		}
		drivers = append(drivers, driver)
	}

	list, err := json.Marshal(drivers)
	if err != nil {
		return nil, err
	}
	set.files[appliance.DriversPath] = list
	return set.files, nil
}

// findModules returns the path of each module under folder, by name.
func findModules(folder, release string) (map[string]string, error) {
	if info, err := os.Stat(filepath.Join(folder, release)); err == nil && info.IsDir() {
		folder = filepath.Join(folder, release) // given /lib/modules itself
	}
	sources := map[string]string{}
	err := fs.WalkDir(os.DirFS(folder), ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name, suffix, _ := strings.Cut(entry.Name(), ".")
		switch suffix {
		case "ko", "ko.xz", "ko.zst":
			sources[moduleName(name)] = filepath.Join(folder, file)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("reading the modules in %s: %w", folder, err)
	}

	// A kernel may have every driver built in.
	if _, err := os.Stat(filepath.Join(folder, "modules.builtin")); err != nil && len(sources) == 0 {
		return nil, fmt.Errorf("%s holds no kernel modules: name the folder lib/modules/%s", folder, release)
	}
	return sources, nil
}

// driverNames returns the usual drivers that the kernel has as modules, and the extra ones, sorted.
func (s *moduleSet) driverNames(extra []string) []string {
	names := s.present(append([]string{settingsDriver}, networkDrivers...))
	for _, name := range extra {
		names = append(names, moduleName(name))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// present deletes the names that are no modules of this kernel.
func (s *moduleSet) present(names []string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return s.sources[name] == "" })
}

func moduleName(s string) string { return strings.ReplaceAll(s, "-", "_") }

func imagePath(name string) string { return path.Join(path.Dir(appliance.DriversPath), name+".ko") }

// add appends a module to a driver's files, after those that it depends on.
func (s *moduleSet) add(driver *appliance.Driver, name string, dependents []string) error {
	if slices.Contains(driver.Files, imagePath(name)) || slices.Contains(dependents, name) {
		return nil
	}
	if s.info[name] == nil {
		if s.sources[name] == "" {
			return fmt.Errorf("the kernel's modules lack %q", name)
		}
		if err := s.read(name); err != nil {
			return fmt.Errorf("%s: %w", s.sources[name], err)
		}
	}
	for _, need := range s.needs(name) {
		if err := s.add(driver, need, append(dependents, name)); err != nil {
			return err
		}
	}
	driver.Files = append(driver.Files, imagePath(name))
	return nil
}

// needs returns the modules to load before one that has been read.
func (s *moduleSet) needs(name string) []string {
	var needs []string
	for _, soft := range s.info[name]["softdep"] { // such as "pre: realtek", a card's transceiver
		before, _, _ := strings.Cut(soft, "post:")
		needs = append(needs, s.present(strings.Fields(moduleName(before)))...)
	}
	for _, list := range s.info[name]["depends"] {
		needs = append(needs, strings.FieldsFunc(moduleName(list), func(r rune) bool { return r == ',' })...)
	}
	return needs
}

// read puts a module among the image's files, if the kernel would load it.
func (s *moduleSet) read(name string) error {
	data, err := unpackModule(s.sources[name])
	if err != nil {
		return err
	}
	info, err := parseModinfo(data)
	if err != nil {
		return err
	}
	if release, _, _ := strings.Cut(strings.Join(info["vermagic"], ""), " "); release != s.release {
		return fmt.Errorf("made for Linux %q, but the kernel is %q", release, s.release)
	}
	if !bytes.HasSuffix(data, []byte("~Module signature appended~\n")) {
		return errors.New("not signed, so a kernel under lockdown would refuse it")
	}
	s.info[name] = info
	s.files[imagePath(name)] = data
	return nil
}

// parseModinfo returns the values of each field of a module's .modinfo section.
func parseModinfo(data []byte) (map[string][]string, error) {
	module, err := elf.NewFile(bytes.NewReader(data))
	if err != nil || module.Section(".modinfo") == nil {
		return nil, errors.New("not a kernel module")
	}
	fields, err := module.Section(".modinfo").Data()
	if err != nil {
		return nil, err
	}
	info := map[string][]string{}
	for field := range strings.SplitSeq(string(fields), "\x00") {
		key, value, _ := strings.Cut(field, "=")
		info[key] = append(info[key], value)
	}
	return info, nil
}

func unpackModule(source string) ([]byte, error) {
	data, err := readFile(source)
	if err != nil {
		return nil, err
	}
	var r io.Reader = bytes.NewReader(data)
	switch filepath.Ext(source) {
	case ".xz":
		r, err = xz.NewReader(r)
	case ".zst":
		r, err = zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
	}
	if err != nil {
		return nil, err
	}
	return readAll("the module", r)
}
