package pir_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/argos/argos/client"
	"github.com/argos/argos/pir"
	"github.com/argos/argos/verifier"
)

// connect reads the variables that the argos command reads.
func connect() *client.Client {
	text, err := os.ReadFile(os.Getenv("ARGOS_POLICY"))
	if err != nil {
		log.Fatal(err)
	}
	policy, err := verifier.ParsePolicy(text)
	if err != nil {
		log.Fatal(err)
	}
	c, err := client.New(os.Getenv("ARGOS_SERVER"), policy)
	if err != nil {
		log.Fatal(err)
	}
	return c
}

func ExampleGet() {
	answer, err := pir.Get(context.Background(), connect(), "people", "User7@example.org", "nobody@example.org")
	if errors.Is(err, verifier.ErrFailed) {
		log.Fatal("do not trust this server: ", err)
	}
	if err != nil {
		log.Fatal(err)
	}
	for _, entry := range answer.Entries {
		if entry.Found() {
			fmt.Printf("%s: %s is %s\n", entry.Key, answer.Columns[0], entry.Rows[0][0])
		} else {
			fmt.Printf("%s: verified absent\n", entry.Key)
		}
	}
}

func ExampleGetIndex() {
	answer, err := pir.GetIndex(context.Background(), connect(), "numbers", 5)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("record 5 of %d is %s\n", answer.Length, answer.Records[0])
}
