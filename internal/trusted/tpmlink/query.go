package tpmlink

import (
	"fmt"
	"slices"

	"github.com/google/go-tpm/tpm2"
)

// Handles lists the handles of one kind, over as many pages as the TPM uses.
func (l *Link) Handles(kind tpm2.TPMHT) ([]tpm2.TPMHandle, error) {
	var all []tpm2.TPMHandle
	first := uint32(kind) << 24 // a handle's top byte is its kind
	next := first
	for {
		page, err := tpm2.GetCapability{Capability: tpm2.TPMCapHandles, Property: next, PropertyCount: 64}.Execute(l)
		if err != nil {
			return nil, err
		}
		list, err := page.CapabilityData.Data.Handles()
		if err != nil {
			return nil, err
		}
		all = append(all, list.Handle...)
		if !page.MoreData || len(list.Handle) == 0 {
			return all, nil
		}
		last := uint32(all[len(all)-1])
		next = first | (last&0xffffff + 1)
	}
}

// Property reads one fixed or variable property.
func (l *Link) Property(property tpm2.TPMPT) (uint32, error) {
	page, err := tpm2.GetCapability{
		Capability:    tpm2.TPMCapTPMProperties,
		Property:      uint32(property),
		PropertyCount: 1,
	}.Execute(l)
	if err != nil {
		return 0, err
	}
	list, err := page.CapabilityData.Data.TPMProperties()
	if err != nil {
		return 0, err
	}
	if len(list.TPMProperty) == 0 || list.TPMProperty[0].Property != property {
		return 0, fmt.Errorf("the TPM lacks property %#x", uint32(property))
	}
	return list.TPMProperty[0].Value, nil
}

// Banks lists the PCR banks that are turned on.
func (l *Link) Banks() ([]tpm2.TPMAlgID, error) {
	page, err := tpm2.GetCapability{Capability: tpm2.TPMCapPCRs, PropertyCount: 1}.Execute(l)
	if err != nil {
		return nil, err
	}
	list, err := page.CapabilityData.Data.AssignedPCR()
	if err != nil {
		return nil, err
	}
	var banks []tpm2.TPMAlgID
	for _, bank := range list.PCRSelections {
		if slices.ContainsFunc(bank.PCRSelect, func(bits byte) bool { return bits != 0 }) {
			banks = append(banks, bank.Hash)
		}
	}
	return banks, nil
}

// Select names PCRs of one bank.
func Select(bank tpm2.TPMAlgID, indexes ...uint) tpm2.TPMLPCRSelection {
	selection := tpm2.TPMSPCRSelection{Hash: bank, PCRSelect: tpm2.PCClientCompatible.PCRs(indexes...)}
	return tpm2.TPMLPCRSelection{PCRSelections: []tpm2.TPMSPCRSelection{selection}}
}

// ReadPCR returns one PCR's value.
func (l *Link) ReadPCR(bank tpm2.TPMAlgID, index uint) ([]byte, error) {
	read, err := tpm2.PCRRead{PCRSelectionIn: Select(bank, index)}.Execute(l)
	if err != nil {
		return nil, err
	}
	if len(read.PCRValues.Digests) != 1 {
		return nil, fmt.Errorf("the TPM has no PCR %d", index)
	}
	return read.PCRValues.Digests[0].Buffer, nil
}
