package records

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kbin"
)

// Member is the value of a KindMember record: what a member of a consumer
// group has said about itself.
type Member struct {
	InstanceID             *string
	RackID                 *string
	ClientID               string
	ClientHost             string
	Topics                 []string
	Regex                  string
	RebalanceTimeoutMillis int32
	Assignor               *string
	// Classic is set if the member speaks the classic protocol.
	Classic *ClassicMember
}

// ClassicMember is what a consumer group keeps of a classic member's join.
type ClassicMember struct {
	SessionTimeoutMillis int32
	Protocols            []Protocol
}

// Protocol is one way of sharing work that a classic member offers.
type Protocol struct {
	Name     string
	Metadata []byte
}

// Encode returns the value's encoding.
func (m *Member) Encode() []byte {
	dst := kbin.AppendCompactNullableString(newValue(), m.InstanceID)
	dst = kbin.AppendCompactNullableString(dst, m.RackID)
	dst = kbin.AppendCompactString(dst, m.ClientID)
	dst = kbin.AppendCompactString(dst, m.ClientHost)
	dst = appendArray(dst, m.Topics, kbin.AppendCompactString)
	dst = kbin.AppendCompactString(dst, m.Regex)
	dst = kbin.AppendInt32(dst, m.RebalanceTimeoutMillis)
	dst = kbin.AppendCompactNullableString(dst, m.Assignor)
	if m.Classic == nil {
		return appendTags(dst, nil)
	}
	const notNull = 1
	classic := kbin.AppendInt32([]byte{notNull}, m.Classic.SessionTimeoutMillis)
	classic = appendArray(classic, m.Classic.Protocols, func(dst []byte, p Protocol) []byte {
		return appendTags(kbin.AppendCompactBytes(kbin.AppendCompactString(dst, p.Name), p.Metadata), nil)
	})
	return appendTags(dst, appendTags(classic, nil))
}

// ParseMember decodes the value.
func ParseMember(src []byte) (*Member, error) {
	return parseValue(src, func(r *reader) *Member {
		m := &Member{
			InstanceID: r.CompactNullableString(),
			RackID:     r.CompactNullableString(),
			ClientID:   r.CompactString(),
			ClientHost: r.CompactString(),
			Topics:     readArray(r, r.CompactString),
		}
		if regex := r.CompactNullableString(); regex != nil {
			m.Regex = *regex
		}
		m.RebalanceTimeoutMillis, m.Assignor = r.Int32(), r.CompactNullableString()
		r.tags(func(field *reader) { m.Classic = readClassicMember(field) })
		return m
	})
}

func readClassicMember(r *reader) *ClassicMember {
	if isNull := r.Uvarint() == 0; isNull {
		return nil
	}
	m := &ClassicMember{SessionTimeoutMillis: r.Int32()}
	m.Protocols = readArray(r, func() Protocol {
		p := Protocol{Name: r.CompactString(), Metadata: bytes.Clone(r.CompactBytes())}
		r.tags(nil)
		return p
	})
	r.tags(nil)
	if len(m.Protocols) == 0 {
		r.fail() // No member can join without one.
	}
	return m
}
