//go:build !linux

package server

func checkSpace(string) error { return nil }
