package cluster

import "sync"

// A Queue hands items to a listener in order. It does so on a goroutine of its own, because the sender may hold a lock
// that the listener needs. The zero value is an empty queue.
type Queue[T any] struct {
	mu      sync.Mutex
	items   []T
	deliver func(T)
	// draining is true while that goroutine runs.
	draining bool
}

// Listen starts the deliveries.
func (q *Queue[T]) Listen(deliver func(T)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.deliver = deliver
	q.startDraining()
}

// Put adds an item. It never blocks.
func (q *Queue[T]) Put(item T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.items = append(q.items, item)
	q.startDraining()
}

// startDraining is called with mu held.
func (q *Queue[T]) startDraining() {
	if q.deliver != nil && !q.draining {
		q.draining = true
		go q.drain()
	}
}

func (q *Queue[T]) drain() {
	for {
		items := q.takeAll()
		if len(items) == 0 {
			return
		}
		for _, item := range items {
			q.deliver(item)
		}
	}
}

// takeAll empties the queue. If it was empty already, the draining is over.
func (q *Queue[T]) takeAll() []T {
	q.mu.Lock()
	defer q.mu.Unlock()
	items := q.items
	q.items = nil
	q.draining = len(items) > 0
	return items
}
