package transactions

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// everyRequest is one request of each kind at each version.
func everyRequest(caller producer) []kmsg.Request {
	var all []kmsg.Request
	for version := range int16(6) {
		for _, req := range []kmsg.Request{
			recoverAs(caller),
			addRequest(version, testID, caller, orders(1)),
			offsetsRequest(testID, caller, "group"),
			endRequest(version, testID, caller, true),
			&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{testID}},
			&kmsg.ListTransactionsRequest{TransactionalIDPattern: new("j.*")},
		} {
			if version <= req.MaxVersion() {
				req.SetVersion(version)
				all = append(all, req)
			}
		}
	}
	return all
}

// overTheWire is a response as the sender of req decodes it.
func overTheWire(t *testing.T, req kmsg.Request, resp kmsg.Response) kmsg.Response {
	t.Helper()
	decoded := req.ResponseKind()
	if err := decoded.ReadFrom(resp.AppendTo(nil)); err != nil {
		t.Fatal(err)
	}
	return decoded
}

func TestRefuseSpeaksEveryVersion(t *testing.T) {
	for _, tc := range []struct {
		refusal, older *kerr.Error
		since          map[kmsg.Key]int16
	}{
		{refusal: kerr.NotCoordinator},
		{kerr.ProducerFenced, kerr.InvalidProducerEpoch, map[kmsg.Key]int16{
			kmsg.InitProducerID: 4, kmsg.AddPartitionsToTxn: 2, kmsg.AddOffsetsToTxn: 2, kmsg.EndTxn: 2,
		}},
		{kerr.TransactionAbortable, kerr.InvalidTxnState, map[kmsg.Key]int16{
			kmsg.InitProducerID: 5, kmsg.AddPartitionsToTxn: 5, kmsg.AddOffsetsToTxn: 4, kmsg.EndTxn: 4,
		}},
	} {
		for _, req := range everyRequest(at(7, 3)) {
			want := tc.refusal
			if req.GetVersion() < tc.since[kmsg.Key(req.Key())] {
				want = tc.older
			}
			what := fmt.Sprintf("%s to %T v%d", tc.refusal.Message, req, req.GetVersion())
			got := answerOf(overTheWire(t, req, Refuse(req, tc.refusal.Code)))
			equal(t, what, got.codes, []int16{want.Code})
			equal(t, what, got.producer, nobody())
		}
	}
}

func TestRefuseUsesTheTopLevelCodeForWhatConcernsNoTransaction(t *testing.T) {
	topLevel := func(req kmsg.Request, refusal *kerr.Error) bool {
		resp, ok := Refuse(req, refusal.Code).(*kmsg.AddPartitionsToTxnResponse)
		return ok && resp.ErrorCode == refusal.Code
	}
	add := addRequest(addV2, testID, at(7, 3), orders(0))
	equal(t, "wrong coordinator", topLevel(add, kerr.NotCoordinator), false)
	equal(t, "not a broker", topLevel(add, kerr.ClusterAuthorizationFailed), true)
	equal(t, "no transactions", topLevel(&kmsg.AddPartitionsToTxnRequest{Version: addV2}, kerr.InvalidRequest), true)
}

// FuzzHandle checks that any decodable request, in any state, gets one readable
// reply and leaves a log that loads.
func FuzzHandle(f *testing.F) {
	for i, req := range everyRequest(at(7, lastEpoch)) {
		f.Add(req.Key(), req.GetVersion(), req.AppendTo(nil), uint8(i%4))
	}
	f.Fuzz(func(t *testing.T, key, version int16, body []byte, progress uint8) {
		var req kmsg.Request
		for _, served := range everyRequest(nobody()) {
			if served.Key() == key && served.GetVersion() == version {
				req = kmsg.RequestForKey(key)
				req.SetVersion(version)
			}
		}
		if req == nil || req.ReadFrom(body) != nil {
			return
		}
		owner := at(7, lastEpoch)
		fx := newFixture(t, idleRecord(testID, owner))
		steps := []func(){
			func() { fx.ok(addRequest(addV1, testID, owner, orders(0))) },
			func() { fx.ok(endRequest(endV2, testID, owner, true)) },
			fx.land,
		}
		for _, advance := range steps[:progress%4] {
			advance()
		}
		call := fx.send(req)
		fx.land()
		fx.answer(call)
		overTheWire(t, req, fx.replies[call])
		equal(t, "reloaded state", load(t, Config{}, fx.log).transactions, fx.machine.transactions)
	})
}
