package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"runtime"
	"strings"

	"github.com/xdg-go/scram"
	"golang.org/x/sync/semaphore"
)

// Plain is the SASL mechanism that sends the password itself.
const Plain = "PLAIN"

// Mechanisms names the SASL mechanisms that Troupe has.
func Mechanisms() []string { return []string{SHA256.String(), SHA512.String(), Plain} }

// ErrBadLogin does not tell a wrong name from a wrong password.
var ErrBadLogin = errors.New("wrong user name or password")

// Verifier checks logins. It is safe for concurrent use.
type Verifier struct {
	lookup func(name string) User
	// decoyKey makes up a salt for each name that is not a user's.
	decoyKey []byte
	// hashing keeps a flood of guesses from taking every processor.
	hashing *semaphore.Weighted
}

// NewVerifier checks against the users that lookup finds.
func NewVerifier(lookup func(name string) User) *Verifier {
	return &Verifier{lookup, []byte(rand.Text()), semaphore.NewWeighted(int64(max(1, runtime.GOMAXPROCS(0)/2)))}
}

// credential stands in for a missing one with a decoy that no password matches,
// so that neither the replies nor their timing tell which users exist.
func (v *Verifier) credential(name string, h Hash) Credential {
	if c, ok := v.lookup(name)[h]; ok {
		return c
	}
	salt := h.sign(v.decoyKey, name)[:saltBytes]
	return h.Credential([]byte(rand.Text()), salt, MinIterations)
}

// CheckPassword returns ErrBadLogin unless the password is one of the user's.
func (v *Verifier) CheckPassword(ctx context.Context, name, password string) error {
	if err := v.hashing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer v.hashing.Release(1)
	for _, h := range Hashes() {
		if v.credential(name, h).matches(h, password) {
			return nil
		}
	}
	return ErrBadLogin
}

// Login is the server's side of one SASL exchange.
type Login interface {
	// Step answers one message. It names the user once the client has proved to be it.
	Step(ctx context.Context, message string) (reply, user string, err error)
}

// Begin starts a login by one of the Mechanisms.
func (v *Verifier) Begin(mechanism string) Login {
	for _, h := range Hashes() {
		if mechanism == h.String() {
			login := &scramLogin{hash: h}
			server, _ := scram.HashGeneratorFcn(h.new).NewServer(func(name string) (scram.StoredCredentials, error) { // It never fails.
				c := v.credential(name, h)
				login.credential = c
				return scram.StoredCredentials{
					KeyFactors: scram.KeyFactors{Salt: string(c.Salt), Iters: c.Iterations}, StoredKey: c.StoredKey, ServerKey: c.ServerKey,
				}, nil
			})
			login.conversation = server.NewConversation()
			return login
		}
	}
	return plainLogin{v}
}

var (
	errMalformed   = errors.New("the SASL message is malformed")
	errActsAsOther = errors.New("a user cannot act as another")
)

// plainLogin is RFC 4616.
type plainLogin struct{ verifier *Verifier }

func (l plainLogin) Step(ctx context.Context, message string) (reply, user string, err error) {
	fields := strings.Split(message, "\x00")
	if len(fields) != 3 {
		return "", "", errMalformed
	}
	actAs, name, password := fields[0], fields[1], fields[2]
	if actAs != "" && actAs != name {
		return "", "", errActsAsOther
	}
	if err := l.verifier.CheckPassword(ctx, name, password); err != nil {
		return "", "", err
	}
	return "", name, nil
}

// scramLogin is RFC 5802.
type scramLogin struct {
	hash                     Hash
	conversation             *scram.ServerConversation
	credential               Credential
	clientFirst, serverFirst string
}

// Step drops the library's errors, which quote the client's message.
func (l *scramLogin) Step(_ context.Context, message string) (reply, user string, err error) {
	reply, err = l.conversation.Step(message)
	name, actAs := l.conversation.Username(), l.conversation.AuthzID()
	switch {
	case actAs != "" && actAs != name:
		return "", "", errActsAsOther
	case l.serverFirst == "" && err != nil:
		return "", "", errMalformed
	case l.serverFirst == "":
		l.clientFirst, l.serverFirst = message, reply
		return reply, "", nil
	case err == nil && l.conversation.Valid():
		return reply, name, nil
	}
	if reply, ok := l.finishWithRepeatedNonce(message); ok {
		return reply, name, nil
	}
	return "", "", ErrBadLogin
}

// finishWithRepeatedNonce checks the last message of librdkafka before 2.6.1,
// which puts its own nonce in front of the combined one. Kafka allows that and
// the library does not. The proof still covers the server's nonce.
func (l *scramLogin) finishWithRepeatedNonce(message string) (reply string, ok bool) {
	bare, fromLibrdkafka := strings.CutPrefix(l.clientFirst, "n,,")
	_, clientNonce, _ := strings.Cut(bare, ",r=")
	nonce, _, _ := strings.Cut(strings.TrimPrefix(l.serverFirst, "r="), ",")
	clientFinal := "c=biws,r=" + clientNonce + nonce
	encoded, repeats := strings.CutPrefix(message, clientFinal+",p=")
	clientKey, err := base64.StdEncoding.DecodeString(encoded)
	if !fromLibrdkafka || !repeats || err != nil || len(clientKey) != l.hash.Size() {
		return "", false
	}
	signed := bare + "," + l.serverFirst + "," + clientFinal
	subtle.XORBytes(clientKey, clientKey, l.hash.sign(l.credential.StoredKey, signed))
	if !hmac.Equal(l.hash.sum(clientKey), l.credential.StoredKey) {
		return "", false
	}
	return "v=" + base64.StdEncoding.EncodeToString(l.hash.sign(l.credential.ServerKey, signed)), true
}
