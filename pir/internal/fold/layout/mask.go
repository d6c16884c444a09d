package layout

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"sync"
)

// A reply's noise is the query's noise times the data, so data chosen to line up with the expansion
// could make it far larger than random data does. Each bin is therefore stored as a fresh nonce, and
// its content under AES-CTR from that nonce. The key is public and nothing is hidden: what counts is
// that the nonce is drawn after the content is fixed.
const nonceSize = 8

var maskCipher = sync.OnceValue(func() cipher.Block {
	block, err := aes.NewCipher([]byte("argos/pir/mask/1"))
	if err != nil {
		panic(err)
	}
	return block
})

func maskStream(bin []byte) cipher.Stream {
	var counter [aes.BlockSize]byte
	copy(counter[:], bin[:nonceSize])
	return cipher.NewCTR(maskCipher(), counter[:])
}

// Mask appends to dst a bin that holds content, of at most [Layout.Capacity] bytes, and then zeros.
func (l Layout) Mask(dst, content []byte) []byte {
	start := len(dst)
	dst = append(dst, make([]byte, nonceSize+l.Capacity())...)
	bin := dst[start:]
	rand.Read(bin[:nonceSize])
	body := bin[nonceSize:]
	copy(body[:len(content)], content)
	maskStream(bin).XORKeyStream(body, body)
	return dst
}

// Unmask returns a bin's content, zeros included. It overwrites the bin.
func Unmask(bin []byte) []byte {
	body := bin[nonceSize:]
	maskStream(bin).XORKeyStream(body, body)
	return body
}
