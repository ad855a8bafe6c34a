package datasets

// Request is what a page would send at once: a batch, or an attempt at a phrase.
type Request struct {
	Keys []Key
	// Page and Seq place a batch.
	Page    int
	Seq     uint64
	Attempt *Attempt
}

// Requests cuts the session into batches, which end at every multiple of size and wherever the
// circumstances change, and puts its attempts among them.
func (s *Session) Requests(size int) (requests []Request) {
	attempts, page, seq := s.Attempts, 0, uint64(0)
	takeAttempt := func() {
		requests, attempts = append(requests, Request{Keys: attempts[0].Keys, Attempt: attempts[0]}), attempts[1:]
	}
	for from := 0; from < len(s.Keys); seq++ {
		first, to := s.Keys[from], from+1
		for len(attempts) > 0 && attempts[0].Keys[0].Press <= first.Press {
			takeAttempt()
		}
		for ; to < len(s.Keys) && to%size != 0; to++ {
			next := s.Keys[to]
			if next.NewPage || next.Vouched != first.Vouched || next.Device != first.Device || len(attempts) > 0 && attempts[0].Keys[0].Press <= next.Press {
				break
			}
		}
		if first.NewPage {
			page, seq = page+1, 0
		}
		requests, from = append(requests, Request{Keys: s.Keys[from:to], Page: page, Seq: seq}), to
	}
	for len(attempts) > 0 {
		takeAttempt()
	}
	return requests
}
