package boot

import (
	"os"
	"testing"
)

// testSecureBoot follows the guide: the auditor makes a key, signs the image,
// and leaves the firmware no other key. To save a boot, the image is the one
// that allows early DMA.
func (s *site) testSecureBoot(t *testing.T) {
	m := s.machine.clone(t)
	keys := shell{dir: string(m), env: s.env}
	s.run(t, builder+" --allow-early-dma -o "+m.path("unsigned.efi"), "allows early DMA")
	keys.run(t, `openssl req -x509 -newkey rsa:2048 -nodes -days 3650 -subj /CN=auditor -keyout db.key -out db.pem
		openssl x509 -in db.pem -outform DER -out db.der
		sbsiglist --owner 6f1d0a52-8c3b-4e7a-9b64-a2c5e0d7f391 --type x509 --output db.esl db.der
		sbsign --key db.key --cert db.pem --output `+m.image()+` unsigned.efi`)
	m.trustOnly(must(os.ReadFile(m.path("db.esl"))))

	unsigned := s.run(t, "argos image measure "+m.path("unsigned.efi"), "allows early DMA")
	if signed := s.run(t, "argos image measure "+m.image()); signed != unsigned {
		t.Errorf("signing changed the measurements from\n%sto\n%s", unsigned, signed)
	}

	port := freePort()
	firmware := s.with("OVMF_CODE=/usr/share/OVMF/OVMF_CODE_4M.secboot.fd")
	vm := m.boot(t, firmware, port, "-global driver=cfi.pflash01,property=secure,value=on")
	console := vm.await(t, addressed, loaded)
	contains(t, console, "this image allows early DMA")
	code := shownCode(t, console)

	for _, image := range []string{m.image(), m.path("unsigned.efi")} {
		auditor := s.auditor(t, "https://127.0.0.1:"+port, image)
		auditor.fails(t, 3, enroll+" --confirm "+s.code, "code") // of the same TPM, in another boot
		auditor.run(t, enroll+" --confirm "+code, `Secure Boot: on, with programs signed under "auditor"`)
		auditor.run(t, query+" --receipt "+m.path("receipt.json"), "26", "level measured")
		auditor.run(t, "argos policy show", "exception", "PCI devices")
	}
	s.checkPrediction(t, "--secure-boot "+m.image(), m.path("receipt.json"))
}

// trustOnly turns Secure Boot on, as entering a key in the firmware's set-up does.
func (m machine) trustOnly(signatureList []byte) {
	const (
		imageSecurity = "d719b2cb-3d3a-4596-a3bc-dad00e67656f"
		authenticated = "\x27\x00\x00\x00"
	)
	value := append([]byte(authenticated), signatureList...)
	m.setVariable("db", imageSecurity, value)
	m.setVariable("KEK", globalVariables, value)
	m.setVariable("PK", globalVariables, value)
}
