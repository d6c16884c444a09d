package client

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/internal/base/textfile"
	"github.com/argos/argos/internal/data/publication"
	"github.com/argos/argos/internal/web/tokenfile"
	"github.com/argos/argos/internal/web/transport"
)

const (
	invitationFormat = "argos-invitation/1"
	maxInvitation    = 1 << 20
)

// An Invitation says where a server is, and whose policy judges it. Whoever writes
// it chooses the auditor, so take it only from someone whom you trust to do that.
//
// Its JSON form is one object of strings: "format", which is "argos-invitation/1",
// and the fields below in lower case. No member may repeat, and there are no others.
type Invitation struct {
	// Server is the server's URL, or those of a fleet's gateways joined by commas.
	Server string
	// Auditor is the public key that must have signed the server's policy.
	Auditor string
	// Certificate, if set, is PEM that takes the place of the system's TLS roots. If
	// it is the server's own certificate, and no authority's, it holds at any address.
	Certificate string
	// Token, if set, is the bearer token. It makes the invitation a secret.
	Token string
}

type invitationJSON struct {
	Format      string `json:"format"`
	Server      string `json:"server"`
	Auditor     string `json:"auditor"`
	Certificate string `json:"certificate,omitempty"`
	Token       string `json:"token,omitempty"`
}

// LoadInvitation reads an invitation's file.
func LoadInvitation(path string) (Invitation, error) {
	file, err := os.Open(path)
	if err != nil {
		return Invitation{}, err
	}
	defer file.Close()

	invitation, err := ReadInvitation(file)
	if err != nil {
		return Invitation{}, fmt.Errorf("%s: %w", path, err)
	}
	return invitation, nil
}

// ReadInvitation is [LoadInvitation] for a stream.
func ReadInvitation(r io.Reader) (Invitation, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxInvitation+1))
	if err != nil {
		return Invitation{}, err
	}
	if len(data) > maxInvitation {
		return Invitation{}, errors.New("not an invitation: it is over 1 MiB")
	}
	var invitation Invitation
	err = invitation.UnmarshalJSON(textfile.Decode(data))
	return invitation, err
}

// Save writes the invitation to a file that only its owner can read.
func (i Invitation) Save(path string) error {
	data, err := i.MarshalJSON()
	if err != nil {
		return err
	}
	return atomicfile.WriteFile(path, append(data, '\n'), 0o600)
}

// MarshalJSON implements [json.Marshaler].
func (i Invitation) MarshalJSON() ([]byte, error) {
	i, err := i.checked()
	if err != nil {
		return nil, err
	}
	if strings.Contains(i.Certificate, "PRIVATE KEY-----") {
		return nil, errors.New("the invitation's certificate comes with its private key, which must stay secret")
	}
	return json.MarshalIndent(invitationJSON{
		Format:      invitationFormat,
		Server:      i.Server,
		Auditor:     i.Auditor,
		Certificate: i.Certificate,
		Token:       i.Token,
	}, "", "  ")
}

// UnmarshalJSON implements [json.Unmarshaler].
func (i *Invitation) UnmarshalJSON(data []byte) error {
	if err := checkInvitationFormat(data); err != nil {
		return err
	}
	var read Invitation
	err := decodeMembers(data, map[string]*string{
		"format":      new(string),
		"server":      &read.Server,
		"auditor":     &read.Auditor,
		"certificate": &read.Certificate,
		"token":       &read.Token,
	})
	if err != nil {
		return err
	}
	if read, err = read.checked(); err != nil {
		return err
	}
	*i = read
	return nil
}

// checkInvitationFormat tells a newer invitation from some other file.
func checkInvitationFormat(data []byte) error {
	var head struct{ Format string }
	err := json.Unmarshal(data, &head)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(data[:syntax.Offset], []byte("\n"))
		return fmt.Errorf("not an invitation, which is JSON: line %d: %w", line, err)
	}
	switch {
	case head.Format == invitationFormat:
		return nil
	case strings.HasPrefix(head.Format, "argos-invitation/"):
		return fmt.Errorf("the invitation has format %.40q, and this release reads %s", head.Format, invitationFormat)
	}
	return fmt.Errorf("not an invitation: its \"format\" is not %q", invitationFormat)
}

// decodeMembers reads a well-formed object of strings. Package json would take a name
// in any letter case, and the last of several, and so hide a second auditor from a reader.
func decodeMembers(object []byte, members map[string]*string) error {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if _, err := decoder.Token(); err != nil {
		return err
	}
	for decoder.More() {
		token, err := decoder.Token()
		if err != nil {
			return err
		}
		name, _ := token.(string)
		value, expected := members[name]
		if !expected {
			return fmt.Errorf("the invitation has an unknown or repeated member, %.40q", name)
		}
		delete(members, name)
		if decoder.Decode(value) != nil {
			return fmt.Errorf("the invitation's %q is not a string", name)
		}
	}
	return nil
}

// checked returns the invitation without the white space that files put around a key or a token.
func (i Invitation) checked() (Invitation, error) {
	i.Server = strings.TrimSpace(i.Server)
	i.Auditor = strings.TrimSpace(i.Auditor)
	i.Token = strings.TrimSpace(i.Token)

	server, err := transport.New(i.Server)
	if err != nil {
		return Invitation{}, err
	}
	if _, err := publication.ParseKey(i.Auditor); err != nil {
		return Invitation{}, fmt.Errorf("the invitation's auditor: %w", err)
	}
	if i.Certificate != "" {
		if err := server.TrustOnly([]byte(i.Certificate)); err != nil {
			return Invitation{}, fmt.Errorf("the invitation's certificate: %w", err)
		}
	}
	if i.Token != "" {
		if i.Token, err = tokenfile.Read(strings.NewReader(i.Token)); err != nil {
			return Invitation{}, fmt.Errorf("the invitation's token: %w", err)
		}
	}
	return i, nil
}
