//go:build linux

package compat

import "github.com/argos/argos/internal/test/testenv"

// openPasswords opens lists of breached passwords, a delta between two, and the evidence of a check.
func openPasswords(f folder) {
	f.run(nil, "matches", "dataset verify passwords.argos --source passwords.txt")
	f.run(nil, "NTLM password hash seen at least 5 times, with gaps", "dataset verify passwords-ntlm.argos")
	f.run(nil, "5BAA61E4C9B93F3F0682250B6CF8331B7EE68FD8: breached",
		"verify passwords-receipt.json --policy passwords-policy.yaml --evidence passwords-evidence.json")

	f.write("passwords.token", f.run(nil, "", "token create --admin --state passwords-state"))
	s := testenv.Start(f, testenv.Options{State: f.path("passwords-state"), Dir: f.dir, Datasets: map[string]string{
		"breached": "passwords.argos",
	}})
	defer s.Stop()
	f.write("passwords-mine.txt", "password\nhunter2\n")
	if found := f.run(s, "", "pir check breached passwords-mine.txt"); found != "password" {
		f.Errorf("the first version has %q", found)
	}
	f.run(s, "sent a delta", "dataset publish breached passwords2.argos --token-file passwords.token")
	s.Pin("breached", testenv.Commitment(f, f.path("passwords2.argos")))
	f.run(s, "password\nhunter2\n", "pir check breached passwords-mine.txt")
}
