package dataset

import (
	"bytes"
	"fmt"
	"io"

	"github.com/argos/argos/transcript"
)

// A cursor stands on one bucket of a file, or on endMark once the file is valid.
type cursor struct {
	*Reader
	bucket uint32
	data   []byte
}

func newCursor(file io.Reader) (*cursor, error) {
	r, err := NewReader(file)
	if err != nil {
		return nil, err
	}
	c := &cursor{Reader: r}
	return c, c.pass(0)
}

// at returns the content of a bucket that the cursor has not passed, and that
// is not beyond it.
func (c *cursor) at(bucket uint32) []byte {
	if c.bucket != bucket {
		return nil
	}
	return c.data
}

// pass moves on if the cursor stands on bucket.
func (c *cursor) pass(bucket uint32) (err error) {
	if c.bucket != bucket {
		return nil
	}
	c.bucket, c.data, _, err = c.next(nil)
	return err
}

// An update stands on one bucket of a delta, or on endMark after its trailer.
type update struct {
	preamble
	d        *decoder
	base     transcript.Digest
	bucket   uint32
	old, new bytes.Buffer
	trailer  trailer
}

func newUpdate(delta io.Reader, from *preamble) (*update, error) {
	d, p, err := newDecoder(delta, deltaMagic)
	if err != nil {
		return nil, err
	}
	if !from.leadsTo(&p) {
		return nil, ErrWrongBase
	}
	u := &update{preamble: p, d: d, base: d.digest()}
	return u, d.err
}

func (u *update) advance() (err error) {
	u.bucket = u.d.bucket(u.span())
	if u.bucket == endMark {
		u.trailer, err = u.d.trailer(&u.preamble)
		return err
	}
	before := u.d.block(&u.old, maxBucket)
	after := u.d.block(&u.new, maxBucket)
	if bytes.Equal(before, after) {
		u.d.fail(invalid("the delta lists bucket %d, but does not change it", u.bucket))
	}
	return u.d.err
}

func (u *update) wrongBase() error { return fmt.Errorf("%w: %v", ErrWrongBase, u.base) }
