// Package e2e tests and measures the built programs together.
package e2e
