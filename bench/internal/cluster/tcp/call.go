package tcp

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"time"
)

// ErrNoAnswer is part of the error of a call that no process took.
var ErrNoAnswer = errors.New("no answer")

// welcomeSlack is how much longer than the timeout a rank waits for its welcome. Rank 0 was there before it, and so has
// decided by then.
const welcomeSlack = 2 * time.Second

// call connects to a rank that listens, and returns its welcome. It tries until patience is up, whatever goes wrong:
// that rank may not have started, its name may not resolve yet, and an earlier job may still hold the port.
func (j *Job) call(ctx context.Context, address string, patience time.Duration) (*tls.Conn, welcome, error) {
	start := time.Now()
	trying, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var failure error
	for trying.Err() == nil {
		conn, err := j.greet(trying, address)
		if err == nil {
			var w welcome
			w, err = j.awaitWelcome(ctx, conn)
			if err == nil {
				return conn, w, nil
			}
		}
		failure = moreTelling(failure, err)
		select {
		case <-trying.Done():
		case <-time.After(retryPause(time.Since(start))):
		}
	}
	return nil, welcome{}, cmp.Or(failure, trying.Err())
}

// retryPause grows with the wait, so that thousands of ranks do not flood the name server while rank 0 is late.
func retryPause(waited time.Duration) time.Duration {
	return min(10*time.Millisecond+waited/8, time.Second)
}

// moreTelling returns the better explanation of two failed calls.
func moreTelling(earlier, later error) error {
	if earlier == nil {
		return later
	}
	answeredBefore := !errors.Is(earlier, ErrNoAnswer) && errors.Is(later, ErrNoAnswer)
	outOfTime := errors.Is(later, context.DeadlineExceeded) || errors.Is(later, os.ErrDeadlineExceeded)
	if answeredBefore || outOfTime || errors.Is(earlier, errWrongSecret) {
		return earlier
	}
	return later
}

// greet connects, has both ends prove the secret, and says who this rank is.
func (j *Job) greet(ctx context.Context, address string) (*tls.Conn, error) {
	dialer := net.Dialer{Timeout: greetingTimeout, KeepAlive: noKeepAlive}
	raw, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w (%w)", ErrNoAnswer, err)
	}
	conn := tls.Client(raw, j.config)
	_, err = during(ctx, conn, func() (*tls.Conn, error) { return conn, newMessage(kindGreeting, j.self).write(conn) })
	if err != nil && !errors.Is(err, errWrongSecret) {
		err = fmt.Errorf("it has stalled, or another program has that port (%w)", err)
	}
	return conn, err
}

func (j *Job) awaitWelcome(ctx context.Context, conn *tls.Conn) (welcome, error) {
	ctx, cancel := context.WithTimeout(ctx, j.timeout+welcomeSlack)
	defer cancel()
	w, err := during(ctx, conn, func() (welcome, error) { return readValue[welcome](conn, kindWelcome, unlimited) })
	if err != nil {
		// The cause is not wrapped, or moreTelling would take this for a call that was cut short.
		return w, errors.New("it took the call, and then stalled or ended (" + err.Error() + ")")
	}
	return w, nil
}
