package auth

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"hash"
)

// Hash is a variant of SCRAM, numbered as in Kafka's protocol.
type Hash int8

// The variants of SCRAM.
const (
	SHA256 Hash = 1
	SHA512 Hash = 2
)

// Hashes lists the variants, in order of number.
func Hashes() []Hash { return []Hash{SHA256, SHA512} }

// String is the name of the SASL mechanism.
func (h Hash) String() string {
	if h == SHA512 {
		return "SCRAM-SHA-512"
	}
	return "SCRAM-SHA-256"
}

func (h Hash) new() hash.Hash {
	if h == SHA512 {
		return sha512.New()
	}
	return sha256.New()
}

// Size is the length of a salted password.
func (h Hash) Size() int { return h.new().Size() }

func (h Hash) sum(data []byte) []byte {
	digest := h.new()
	digest.Write(data)
	return digest.Sum(nil)
}

func (h Hash) sign(key []byte, text string) []byte {
	mac := hmac.New(h.new, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

// Kafka's bounds on the rounds of hashing in a credential.
const (
	MinIterations = 4096
	MaxIterations = 16384
)

const saltBytes = 32

// Credential is what a cluster keeps of a password, as in RFC 5802. It can check
// a login, but is not enough to make one.
type Credential struct {
	Iterations                 int
	Salt, StoredKey, ServerKey []byte
}

// User is one user's credentials. A password may be set for each Hash.
type User map[Hash]Credential

// NewUser salts a password for every Hash.
func NewUser(password string) (User, error) {
	user := make(User)
	for _, h := range Hashes() {
		salt := make([]byte, saltBytes)
		_, _ = rand.Read(salt) // It never fails.
		salted, err := h.salt(password, salt, MinIterations)
		if err != nil {
			return nil, err
		}
		user[h] = h.Credential(salted, salt, MinIterations)
	}
	return user, nil
}

// Like Kafka and its clients, this takes a password's UTF-8 as it is, without SASLprep.
func (h Hash) salt(password string, salt []byte, iterations int) ([]byte, error) {
	return pbkdf2.Key(h.new, password, salt, iterations, h.Size())
}

// Credential derives what is kept from a salted password.
func (h Hash) Credential(salted, salt []byte, iterations int) Credential {
	return Credential{Iterations: iterations, Salt: salt, StoredKey: h.sum(h.sign(salted, "Client Key")), ServerKey: h.sign(salted, "Server Key")}
}

func (c Credential) matches(h Hash, password string) bool {
	salted, err := h.salt(password, c.Salt, c.Iterations)
	return err == nil && hmac.Equal(h.Credential(salted, c.Salt, c.Iterations).StoredKey, c.StoredKey)
}
