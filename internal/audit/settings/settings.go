// Package settings makes what a site gives its appliance. [FromConfig] turns a
// server's configuration into settings, and [Check] and [CheckNetwork] find what
// would keep the appliance from serving.
//
// A setting that an operator would wrongly believe to be in force is refused.
package settings

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/argos/argos/internal/trusted/appliance"
	"github.com/argos/argos/internal/web/access"
	"github.com/argos/argos/internal/web/config"
)

var (
	// ErrDatasets means that the configuration names datasets to load.
	ErrDatasets = errors.New(`an appliance has no disk: remove "datasets"`)
	// ErrNoTokens means that the state folder is probably not the one meant.
	ErrNoTokens = errors.New("holds no tokens")
	// ErrAdminNeedsTLS means that there is an admin token and no certificate.
	ErrAdminNeedsTLS = errors.New("an admin token works only over TLS")
	// ErrNoNATSRoots means that NATS is reached over TLS, and no CA is given for it.
	ErrNoNATSRoots = errors.New("an appliance has no root certificates")
	// ErrUnsignedPolicy means that the policy to hand out has no signature.
	ErrUnsignedPolicy = errors.New("is not a signed policy")
)

// A FileReader returns the content of a file that the configuration names. It
// should refuse one larger than [appliance.MaxSettingsSize]. It may be asked for
// the same file again.
type FileReader func(path string) ([]byte, error)

// FromConfig keeps of a configuration what an appliance takes, with the
// content of each file in place of its path.
func FromConfig(c config.Config, read FileReader) (s appliance.Server, err error) {
	if err := checkSupported(c); err != nil {
		return s, err
	}
	s = appliance.Server{
		Listen:   c.Listen,
		Log:      appliance.Log{Level: c.Log.Level.String(), Format: c.Log.Format},
		NATS:     appliance.NATS{URL: c.NATS.URL, Replicas: c.NATS.Replicas},
		Visitors: appliance.Visitors(c.Visitors),
	}
	if c.NATS.Shard != config.AnyShard {
		s.NATS.Shard = &c.NATS.Shard
	}
	if err := readFiles(&s, c, read); err != nil {
		return s, err
	}

	if c.Tokens, err = allTokens(c); err != nil {
		return s, err
	}
	for _, t := range c.Tokens {
		token := appliance.Token{Name: t.Name, Hash: t.Hash.String(), Admin: t.Admin, Metrics: t.Metrics}
		s.Tokens = append(s.Tokens, token)
	}
	if s.Limits, err = changedLimits(c.Limits); err != nil {
		return s, err
	}
	return s, Check(c, read)
}

func checkSupported(c config.Config) error {
	switch {
	case len(c.Datasets) > 0:
		return ErrDatasets
	case len(c.Enclaves) > 0:
		return errors.New(`an appliance runs only the programs in its image: remove "enclaves", and build them in`)
	case c.Limits.EnclaveMemory != 0:
		return errors.New(`settings cannot change an appliance's sandbox: remove the limit "enclave-memory"`)
	case c.BatchLog != config.Default().BatchLog:
		return errors.New(`an appliance keeps its batch log in memory: remove "batch-log"`)
	}
	return nil
}

func readFiles(s *appliance.Server, c config.Config, read FileReader) error {
	files := []struct {
		path    string
		content *string
	}{
		{c.TLS.Cert, &s.Cert},
		{c.TLS.Key, &s.Key},
		{c.SignedPolicy, &s.SignedPolicy},
		{c.NATS.Credentials, &s.NATS.Credentials},
		{c.NATS.CA, &s.NATS.CA},
		{c.NATS.Cert, &s.NATS.Cert},
		{c.NATS.Key, &s.NATS.Key},
	}
	for _, file := range files {
		if file.path == "" {
			continue
		}
		data, err := read(file.path)
		if err != nil {
			return err
		}
		*file.content = string(data)
	}
	return nil
}

// allTokens returns the configuration's tokens and those in its state folder.
func allTokens(c config.Config) ([]access.Token, error) {
	if c.State == "" {
		return c.Tokens, nil
	}
	state := access.Tokens{StateDir: c.State}
	stored, err := state.List()
	if err != nil {
		return nil, err
	}
	if len(stored) == 0 {
		return nil, fmt.Errorf("%s %w", c.State, ErrNoTokens)
	}

	all := access.Tokens{Fixed: slices.Concat(c.Tokens, stored)}
	for _, role := range []access.Role{access.RoleClient, access.RoleMetrics} {
		if state.Ever(role) && !all.Ever(role) {
			return nil, fmt.Errorf("every %s token in %s is revoked, "+
				"and an appliance with none is open to all: create one", role, c.State)
		}
	}
	return all.Fixed, nil
}

// changedLimits leaves out the defaults, so that a later image's apply.
func changedLimits(limits config.Limits) (json.RawMessage, error) {
	fields, err := fieldsOf(limits)
	if err != nil {
		return nil, err
	}
	defaults, err := fieldsOf(config.Default().Limits)
	if err != nil {
		return nil, err
	}
	for name, value := range fields {
		if value == defaults[name] {
			delete(fields, name)
		}
	}
	return json.Marshal(fields)
}

// fieldsOf returns the limits under the names that a configuration file uses.
func fieldsOf(limits config.Limits) (map[string]any, error) {
	text, err := yaml.Marshal(limits)
	if err != nil {
		return nil, err
	}
	var fields map[string]any
	if err := yaml.Unmarshal(text, &fields); err != nil {
		return nil, err
	}
	return fields, nil
}
