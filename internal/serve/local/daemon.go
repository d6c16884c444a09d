package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
)

var listening = regexp.MustCompile(`url=(http\S+)\s`)

// A Daemon is an `argos serve` process on loopback.
type Daemon struct {
	Process
	// Flags are those of `argos serve`, but for its address.
	Flags []string
	// URL is set by the first launch, and later ones keep it.
	URL string
}

// Launch stops the server if it runs, starts the given argos, and returns once that is ready.
func (d *Daemon) Launch(ctx context.Context, argos string) error {
	d.Stop()
	address := cmp.Or(strings.TrimPrefix(d.URL, "http://"), "127.0.0.1:0")
	d.Command = slices.Concat([]string{argos, "serve"}, d.Flags, []string{"--listen", address})
	logged := len(d.ReadLog())
	if err := d.Start(); err != nil {
		return err
	}

	return Await(ctx, func() error {
		match := listening.FindStringSubmatch(d.ReadLog()[logged:])
		if match == nil {
			return errors.New("the server is not listening")
		}
		d.URL = match[1]
		return Ready(ctx, d.URL)
	}, &d.Process)
}

// Stop shuts the server down.
func (d *Daemon) Stop() { Stop(&d.Process) }

// ReadLog returns what the server has written to standard error.
func (d *Daemon) ReadLog() string {
	text, _ := os.ReadFile(d.Log) // there is none before the first launch
	return string(text)
}

// Ready returns nil if a server's /readyz answers 200.
func Ready(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/readyz", nil)
	if err != nil {
		return err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s is not ready", url)
	}
	return nil
}
