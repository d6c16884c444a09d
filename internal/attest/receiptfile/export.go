package receiptfile

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/transcript"
)

// Export writes each receipt's quote as the files that tpm2_checkquote takes:
// ak.pub, quote.msg, quote.sig, quote.pcrs, and the qualifying data as
// nonce.hex. Several receipts go in numbered folders. It returns the arguments
// of tpm2_checkquote for each.
func (v *Verified) Export(dir string) ([][]string, error) {
	doc, err := policyfile.Read(v.Policy.Bytes())
	if err != nil {
		return nil, err
	}
	var commands [][]string
	for i, x := range v.file.Exchanges() {
		folder := dir
		if len(v.Verdicts) > 1 {
			folder = filepath.Join(dir, fmt.Sprint(i+1))
		}
		batch := &x.Receipt.Batch
		// The receipt passed this policy, so its machine is there.
		machine := slices.IndexFunc(doc.Machines, func(m policyfile.Machine) bool { return m.Key() == batch.Quote.Key })
		args, err := exportQuote(folder, batch, doc.Machines[machine].AK)
		if err != nil {
			return nil, err
		}
		commands = append(commands, args)
	}
	return commands, nil
}

// exportQuote writes one batch's files, and returns the arguments that name them.
func exportQuote(folder string, batch *transcript.Batch, ak []byte) ([]string, error) {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return nil, err
	}
	key, err := quote.ParseKey(ak)
	if err != nil {
		return nil, err
	}

	nonce := batch.Head.Digest().String()
	akSize := binary.BigEndian.AppendUint16(nil, uint16(len(ak)))
	files := []struct {
		flag, name string
		data       []byte
	}{
		{"-u", "ak.pub", append(akSize, ak...)},
		{"-m", "quote.msg", batch.Quote.Attest},
		{"-s", "quote.sig", batch.Quote.Signature},
		{"-f", "quote.pcrs", serializePCRs(batch.Quote)},
		{"", "nonce.hex", []byte(nonce + "\n")},
	}
	var args []string
	for _, file := range files {
		path := filepath.Join(folder, file.name)
		if err := atomicfile.WriteFile(path, file.data, 0o644); err != nil {
			return nil, err
		}
		if file.flag != "" {
			args = append(args, file.flag, path)
		}
	}
	return append(args, "-g", key.Hash().String(), "-q", nonce), nil
}

// serializePCRs writes tpm2-tools' own format, which is its C structures as a
// little-endian machine holds them: a TPML_PCR_SELECTION, a count, and that
// many TPML_DIGESTs of up to eight values. Its format of bare values fails with
// more than eight PCRs.
func serializePCRs(q transcript.Quote) []byte {
	const (
		selectionSize = 4 + 16*8 // a count, and room for 16 banks
		perList       = 8
		slotSize      = 2 + 64 // a length, and room for any digest
	)
	le := binary.LittleEndian

	out := make([]byte, selectionSize)
	le.PutUint32(out, 1)
	le.PutUint16(out[4:], q.Bank)
	out[6] = 3 // bytes of bitmap
	for _, pcr := range q.PCRs {
		out[7+pcr.Index/8] |= 1 << (pcr.Index % 8)
	}

	out = le.AppendUint32(out, uint32((len(q.PCRs)+perList-1)/perList))
	for pcrs := range slices.Chunk(q.PCRs, perList) {
		list := make([]byte, perList*slotSize)
		for i, pcr := range pcrs {
			le.PutUint16(list[i*slotSize:], uint16(len(pcr.Value)))
			copy(list[i*slotSize+2:], pcr.Value)
		}
		out = le.AppendUint32(out, uint32(len(pcrs)))
		out = append(out, list...)
	}
	return out
}
