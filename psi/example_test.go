package psi_test

import (
	"context"
	"crypto/sha1"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/argos/argos/client"
	"github.com/argos/argos/psi"
	"github.com/argos/argos/verifier"
)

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

// Contact discovery: which of these numbers belong to users, and under what names?
func ExampleMatch() {
	contacts := []string{"020 7946 0018", "+44 161 496 0001"}
	result, err := psi.Match(context.Background(), connect(), "users", contacts)
	if errors.Is(err, verifier.ErrFailed) {
		log.Fatal("the server cheated, so do not ask again: ", err)
	}
	if err != nil {
		log.Fatal(err)
	}
	for _, member := range result.Matches {
		fmt.Println(member.Item, "is", member.Labels[0][0])
	}
}

// A credential check by a program that holds only the password's hash.
func ExampleMatchHashes() {
	hash := fmt.Sprintf("%x", sha1.Sum([]byte("password")))
	result, err := psi.MatchHashes(context.Background(), connect(), "breached", []string{hash})
	if err != nil {
		log.Fatal(err)
	}
	for _, member := range result.Matches {
		fmt.Println("seen", member.Labels[0][0], "times")
	}
}
