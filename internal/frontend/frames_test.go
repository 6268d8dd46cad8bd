package frontend

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// No frame may panic the decoding, and what is counted of a Produce request before
// it is decoded must be no less than what the decoder then allocates.
func FuzzFrame(f *testing.F) {
	server := Server{routes: routes()}
	for _, r := range server.routes {
		for _, version := range []int16{r.oldest, r.newest} {
			request := r.key.Request()
			request.SetVersion(version)
			if produce, ok := request.(*kmsg.ProduceRequest); ok {
				produce.TransactionID = new("till")
				produce.Topics = []kmsg.ProduceRequestTopic{{Topic: "orders", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: []byte("records")}, {}}}}
				produce.UnknownTags.Set(7, []byte("tag"))
			}
			f.Add(kmsg.NewRequestFormatter(kmsg.FormatterClientID("fuzz")).AppendRequest(nil, request, 1)[4:])
		}
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		h, body, err := parseHeader(frame)
		r := server.route(h.key)
		if err != nil || r == nil || h.version < r.oldest || h.version > r.newest {
			return
		}
		request := h.key.Request()
		request.SetVersion(h.version)
		err = decodeBody(request, body)
		produce, ok := request.(*kmsg.ProduceRequest)
		if !ok {
			return
		}
		allocated := len(produce.Topics)
		for _, topic := range produce.Topics {
			allocated += len(topic.Partitions)
		}
		if counted, countErr := countProduceParts(produce, body); countErr == nil && counted < allocated {
			t.Fatalf("counted %d parts of %d", counted, allocated)
		} else if countErr != nil && err == nil && allocated < maxProduceParts/2 {
			t.Fatalf("a request that decodes is refused: %v", countErr)
		}
	})
}
