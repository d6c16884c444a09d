//go:build !windows

package tpmlink

import "github.com/google/go-tpm/tpm2/transport/linuxtpm"

var openDevice = linuxtpm.Open
