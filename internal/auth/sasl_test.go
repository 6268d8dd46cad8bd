package auth

import (
	"crypto/subtle"
	"encoding/base64"
	"strings"
	"testing"
)

func annsVerifier(t testing.TB) (*Verifier, User) {
	ann, err := NewUser("password")
	if err != nil {
		t.Fatal(err)
	}
	return NewVerifier(func(name string) User { return map[string]User{"ann": ann}[name] }), ann
}

func TestARepeatedNonceStillNeedsThePasswordAndTheServersNonce(t *testing.T) {
	verifier, ann := annsVerifier(t)
	for _, c := range []struct{ password, nonceSuffix, want string }{{"password", "", "ann"}, {"guess", "", ""}, {"password", "x", ""}} {
		login := verifier.Begin(SHA256.String())
		serverFirst, _, _ := login.Step(t.Context(), "n,,n=ann,r=mine")
		nonce, _, _ := strings.Cut(serverFirst[len("r="):], ",")
		final := "c=biws,r=mine" + nonce + c.nonceSuffix
		salted, _ := SHA256.salt(c.password, ann[SHA256].Salt, MinIterations)
		proof := SHA256.sign(salted, "Client Key")
		subtle.XORBytes(proof, proof, SHA256.sign(SHA256.sum(proof), "n=ann,r=mine,"+serverFirst+","+final))
		if _, user, err := login.Step(t.Context(), final+",p="+base64.StdEncoding.EncodeToString(proof)); user != c.want {
			t.Errorf("%+v: logged in as %q, with error %v", c, user, err)
		}
	}
}

func FuzzSCRAMLetsNobodyIn(f *testing.F) {
	verifier, _ := annsVerifier(f)
	f.Add("n,,n=ann,r=mine", "c=biws,r=mine,p=AAAA")
	f.Add("n,a=bob,n=nobody,r=", "c=,r=,p=")
	f.Fuzz(func(t *testing.T, first, final string) {
		login := verifier.Begin(SHA512.String())
		for _, message := range []string{first, final} {
			if _, user, err := login.Step(t.Context(), message); user != "" {
				t.Fatalf("logged in as %s", user)
			} else if err != nil {
				return
			}
		}
	})
}
