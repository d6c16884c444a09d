package job

import (
	"fmt"

	"github.com/argos/argos/fhe/internal/finish"
	"github.com/argos/argos/fhe/internal/graph"
	"github.com/argos/argos/fhe/internal/scheme"
)

// An Observer sees the coefficients of each decryption, to hold them against their bound.
type Observer func(output int, phase []int64)

// Decrypt reads the calls' outputs, joined together. They must have been verified.
// observe may be nil.
func (j *Job) Decrypt(secret *scheme.Secret, reply []byte, observe Observer) (finish.Source, error) {
	if int64(len(reply)) != j.Cost.Reply() {
		return nil, fmt.Errorf("the reply has %d bytes, and the program gives %d", len(reply), j.Cost.Reply())
	}
	d := &decrypter{outputs: j.newOutputs(), secret: secret, rest: reply, observe: observe}
	read := d.readChunks
	if j.Table.Present() {
		read = d.readQueries
	}
	if err := read(); err != nil {
		return nil, err
	}
	return d.outputs, nil
}

// A decrypter reads a reply's ciphertexts in order.
type decrypter struct {
	*outputs
	secret  *scheme.Secret
	rest    []byte
	observe Observer
}

// readChunks reads a reply without a table: the rows of each job, then the sums of each lane.
func (d *decrypter) readChunks() error {
	lanes := d.Program.Lanes
	for job := range d.Cost.Jobs {
		chunk, lane := job/lanes, job%lanes
		if err := d.read(lane, false, d.Rows-chunk*d.Slots); err != nil {
			return err
		}
	}
	for lane := range lanes {
		if err := d.read(lane, true, 1); err != nil {
			return err
		}
		d.unpad(lane, -1, d.Chunks*d.Slots-d.Rows)
	}
	return nil
}

// readQueries reads a reply on a table: for each job, the rows of each block, then its sums.
func (d *decrypter) readQueries() error {
	lanes := d.Program.Lanes
	blocks := d.Table.Blocks(d.Program.Set)
	for job := range d.Cost.Jobs {
		query, lane := job/lanes, job%lanes
		for block := range blocks {
			if err := d.read(lane, false, d.Table.Rows-block*d.Slots); err != nil {
				return err
			}
		}
		if err := d.read(lane, true, 1); err != nil {
			return err
		}
		d.unpad(lane, min(query, d.Rows-1), blocks*d.Slots-d.Table.Rows)
	}
	return nil
}

// read decrypts a ciphertext for each sum, or for each other output, and keeps its first
// values. keep may be outside [0, Slots].
func (d *decrypter) read(laneIndex int, sums bool, keep int) error {
	lane := d.Program.Set.Lane(d.Program.Moduli()[laneIndex])
	size := lane.OutputSize(sums)
	keep = max(0, min(keep, d.Slots))
	for i, out := range d.Outputs {
		if out.Sum != sums {
			continue
		}
		phase, err := d.secret.Phase(d.rest[:size], lane.T, sums)
		if err != nil {
			return err
		}
		d.rest = d.rest[size:]
		if d.observe != nil {
			d.observe(i, phase)
		}

		opening := d.Openings[i]
		if d.Graph.Approximate {
			unscale := 1 / opening.Scale // the noise is secret, and is never divided
			for _, x := range lane.Reals(phase)[:keep] {
				d.reals[i] = append(d.reals[i], x*unscale)
			}
			continue
		}
		for _, x := range lane.Residues(phase)[:keep] {
			corrected := lane.Plain.Product(x, opening.Corrections[laneIndex])
			d.residues[i][laneIndex] = append(d.residues[i][laneIndex], corrected)
		}
	}
	return nil
}

// unpad takes what that many rows of padding added out of the latest sums. Padding is rows
// of zeros, which all give one value that the client can work out. query is -1 if there is
// no table.
func (d *decrypter) unpad(lane, query, padding int) {
	if d.Graph.Approximate {
		return // a mask has kept the padding out
	}
	t := d.field(lane)
	for i, out := range d.Outputs {
		if !out.Sum {
			continue
		}
		perRow := graph.NewEvaluator[uint64](t, out.Node).Row(d.leaves(t, query, nil, 0))[0]
		sums := d.residues[i][lane]
		last := len(sums) - 1
		sums[last] = t.MulAdd(perRow, t.Remainder(int64(-padding)), sums[last])
	}
}
