package appliance

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
)

// The settings are one UEFI variable, which no pinned PCR covers. Its value as
// efivarfs shows it is the four bytes of its attributes, the line
// "argos-settings/1", [Settings] as JSON, and the SHA-256 of all that. The hash
// finds damage. It authenticates nothing: the operator may write what they like.
const (
	SettingsName    = "ArgosSettings"
	SettingsGUID    = "6f1d0a52-8c3b-4e7a-9b64-a2c5e0d7f391"
	MaxSettingsSize = 32 << 10

	settingsHeader = "\x07\x00\x00\x00argos-settings/1\n" // non-volatile, readable before and after boot
)

// Settings is everything that a site can choose. No field names a file or a
// program, and none reaches the monitor, the sandbox or the kernel's switches.
type Settings struct {
	Network Network `json:"network,omitzero"`
	Server  Server  `json:"server,omitzero"`
}

// Network is a card's configuration. Without an Address, DHCP supplies it.
type Network struct {
	Card    string       `json:"card,omitempty"` // a hardware address; empty for the first card with a link
	Address netip.Prefix `json:"address,omitzero"`
	Gateway netip.Addr   `json:"gateway,omitzero"`
	DNS     netip.Addr   `json:"dns,omitzero"`
	MTU     uint16       `json:"mtu,omitempty"`
}

// Server is what the unprivileged HTTP side is told.
type Server struct {
	Listen       string          `json:"listen,omitempty"`
	Cert         string          `json:"cert,omitempty"` // PEM
	Key          string          `json:"key,omitempty"`  // PEM
	SignedPolicy string          `json:"signed-policy,omitempty"`
	Tokens       []Token         `json:"tokens,omitempty"`
	Limits       json.RawMessage `json:"limits,omitempty"` // as in a configuration file
	Log          Log             `json:"log,omitzero"`
	NATS         NATS            `json:"nats,omitzero"`
	Visitors
}

// Visitors are the settings for callers in browsers, without a token, or behind a proxy.
type Visitors struct {
	AllowOrigins   []string `json:"allow-origins,omitempty"`
	Public         []string `json:"public,omitempty"`
	TrustedProxies []string `json:"trusted-proxies,omitempty"`
}

// NATS makes the appliance a worker of a fleet. In the settings, the fields
// that a configuration fills with file names hold the files' contents.
type NATS struct {
	URL         string `json:"url,omitempty"`
	Credentials string `json:"credentials,omitempty"`
	CA          string `json:"ca,omitempty"`
	Cert        string `json:"cert,omitempty"`
	Key         string `json:"key,omitempty"`
	Replicas    int    `json:"replicas,omitempty"`
	Shard       *int   `json:"shard,omitempty"`
}

// A Token is the hash of a bearer token.
type Token struct {
	Name    string `json:"name"`
	Hash    string `json:"hash"`
	Admin   bool   `json:"admin,omitempty"`
	Metrics bool   `json:"metrics,omitempty"`
}

// Log says what the HTTP side writes to the console.
type Log struct {
	Level  string `json:"level,omitempty"`
	Format string `json:"format,omitempty"`
}

// ConfigFile is the name of the configuration among [Server.Files].
const ConfigFile = "argos.yaml"

// Files returns the contents of a folder that configures `argos serve`. The
// settings fill fields of one fixed document, and choose none of its file names.
// The enclaves are the image's.
func (s Server) Files(eventLog []byte, enclaves map[string]Enclave) (map[string][]byte, error) {
	files := map[string][]byte{}
	// file adds a file, unless it would be empty, and returns what the configuration says for it.
	file := func(name, content string) string {
		if content == "" {
			return ""
		}
		files[name] = []byte(content)
		return name
	}

	if s.Listen == "" && s.NATS.URL == "" { // a worker's own port would bypass its gateways' tokens
		s.Listen = ":8080"
	}
	nats := s.NATS
	nats.Credentials = file("nats.creds", nats.Credentials)
	nats.CA = file("nats-ca.pem", nats.CA)
	nats.Cert = file("nats-cert.pem", nats.Cert)
	nats.Key = file("nats-key.pem", nats.Key)

	text, err := json.Marshal(config{
		Listen:       s.Listen,
		TLS:          map[string]string{"cert": file("cert.pem", s.Cert), "key": file("key.pem", s.Key)},
		SignedPolicy: file("policy.signed", s.SignedPolicy),
		EventLog:     file("event-log", string(eventLog)),
		Tokens:       s.Tokens,
		Limits:       s.Limits,
		Log:          s.Log,
		NATS:         nats,
		Enclaves:     enclaves,
		Visitors:     s.Visitors,
	})
	if err != nil {
		return nil, err
	}
	files[ConfigFile] = text
	return files, nil
}

// A config is the content of [ConfigFile]. It is written as JSON, which is YAML too.
type config struct {
	Listen       string             `json:"listen"`
	TLS          map[string]string  `json:"tls"`
	SignedPolicy string             `json:"signed-policy"`
	EventLog     string             `json:"event-log"`
	Tokens       []Token            `json:"tokens,omitempty"`
	Limits       json.RawMessage    `json:"limits,omitempty"`
	Log          Log                `json:"log"`
	NATS         NATS               `json:"nats"`
	Enclaves     map[string]Enclave `json:"enclaves,omitempty"`
	Visitors
}

// Marshal encodes the settings as the variable's value.
func (s *Settings) Marshal() ([]byte, error) {
	body, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	blob := slices.Concat([]byte(settingsHeader), body)
	sum := sha256.Sum256(blob)
	blob = append(blob, sum[:]...)
	if len(blob) > MaxSettingsSize {
		return nil, fmt.Errorf("the settings take %d bytes, and a UEFI variable holds %d", len(blob), MaxSettingsSize)
	}
	return blob, nil
}

// ParseSettings decodes hostile bytes.
func ParseSettings(blob []byte) (*Settings, error) {
	if len(blob) > MaxSettingsSize {
		return nil, fmt.Errorf("the settings are over the limit of %d bytes", MaxSettingsSize)
	}
	end := len(blob) - sha256.Size
	if end < len(settingsHeader) || !bytes.HasPrefix(blob, []byte(settingsHeader)) {
		return nil, errors.New("the settings are damaged, or from another version of `argos image settings`")
	}
	if sha256.Sum256(blob[:end]) != [sha256.Size]byte(blob[end:]) {
		return nil, errors.New("the settings are damaged: their checksum is wrong")
	}

	var s Settings
	decoder := json.NewDecoder(bytes.NewReader(blob[len(settingsHeader):end]))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&s); err != nil {
		return nil, fmt.Errorf("the settings are damaged: %w", err)
	}
	return &s, nil
}
