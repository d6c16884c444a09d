// Package evidence lets an application say what a saved exchange asked and
// answered. Each application registers an unexported [Opener], so no exported
// function of its own decrypts saved bytes. The only caller is package
// receiptfile, after the receipts have passed and the messages have matched them.
package evidence

import (
	"fmt"

	"github.com/argos/argos/transcript"
)

// An Exchange is a verified exchange with its messages.
type Exchange struct {
	Statement       transcript.Statement
	Inputs, Outputs [][]byte
	// Secret is what the application put in client.Result.Secret: its key, and
	// whatever else it needs to read the messages. No quote covers it, so it is
	// hostile, and any question that it holds must be checked against Inputs.
	Secret []byte
}

// An Account is the plaintext of one run, as lines for a person.
type Account struct {
	Asked    string `json:"asked"`
	Answered string `json:"answered"`
}

// An Opener reads the exchanges of one client.Run, in the order of their
// shards. It fails if the secret does not fit the messages.
type Opener func(run []Exchange) (Account, error)

var openers = map[string]Opener{}

// Register sets an application's opener. Call it from an init function.
func Register(application string, open Opener) { openers[application] = open }

// Open reads a verified run. An application without an opener, such as a custom
// enclave, has its messages shown as they are.
func Open(run []Exchange) (Account, error) {
	if open, ok := openers[run[0].Statement.Application]; ok {
		return open(run)
	}
	var account Account
	for _, exchange := range run {
		for i := range exchange.Inputs {
			account.Asked += describe(exchange.Inputs[i])
			account.Answered += describe(exchange.Outputs[i])
		}
	}
	return account, nil
}

func describe(message []byte) string {
	const shown = 256
	if len(message) > shown {
		return fmt.Sprintf("%q and %d bytes more\n", message[:shown], len(message)-shown)
	}
	return fmt.Sprintf("%q\n", message)
}
