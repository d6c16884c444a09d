// Package network configures the appliance's network card, from the settings or
// by DHCP: call [Keep].
//
// It decodes what strangers send, so it is no part of the first process. That
// starts it as a user of its own, who may configure cards and cannot open the TPM.
package network
