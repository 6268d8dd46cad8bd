package frontend

// What a fetch is taken to need for each partition, and at least for its records.
const (
	partitionReadBytes = 256
	leastFetchBytes    = 1 << 20
)

// reserve comes before the first read. It keeps the reply to half of the memory
// that is left, so that it takes many clients who do not read to use it up. If
// they have, the connections that have been served longest go first.
func (f *fetchCall) reserve() (err error) {
	f.limit = min(f.limit, max(int(f.budget.shares[forReplies].left()/2), leastFetchBytes))
	f.held.repay()
	f.held, err = f.borrow(forReplies, leastFetchBytes, -f.served)
	return err
}

// account replaces the estimate with what the fetch holds.
func (f *fetchCall) account() {
	if bytes := int64(f.bytes - f.unread + len(f.frame.B) + partitionReadBytes*len(f.reads)); bytes != f.held.bytes {
		estimate := f.held
		f.held = f.overdraw(forReplies, bytes)
		estimate.repay()
	}
}

// squeezed is ready when a fetch should stop waiting, to give its memory back.
func (f *fetchCall) squeezed() <-chan struct{} {
	if f.held.share == nil {
		return nil
	}
	return *f.budget.squeeze.Load()
}
