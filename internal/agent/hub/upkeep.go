package hub

import (
	"context"
	"errors"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/protocol"
)

const (
	// tokenLifetime is what a renewal asks for, so that a cluster may be off for months. The hub may grant less.
	tokenLifetime = 365 * 24 * time.Hour
	// renewalCheck is how often the clock is compared with the token's age. A timer would not count a suspended
	// machine's time, and this also keeps a wrong clock from causing a stream of renewals.
	renewalCheck = time.Minute
)

// KeepFresh keeps the credential usable until ctx ends. It replaces the token whenever half its life has passed,
// collects a fallback where tokens are short, and follows the hub's CA.
func (c *Connection) KeepFresh(ctx context.Context) error {
	steps := []struct {
		trouble
		due func(*Credential, protocol.AgentOrders) bool
		do  func(context.Context) error
	}{
		{trouble{log: c.log, step: "renew the credential"}, renewalDue, c.renew},
		{trouble{log: c.log, step: "collect a credential that outlasts months offline"}, fallbackDue, c.collectFallback},
		{trouble{log: c.log, step: "take up the hub's new CA"}, caDue, c.followCA},
	}
	for {
		pause := renewalCheck
		for i := range steps {
			if step := &steps[i]; step.due(c.credential.Load(), c.Orders()) {
				bounded, cancel := context.WithTimeout(ctx, requestTimeout)
				err := step.do(bounded)
				cancel()
				if step.note(ctx, err); err != nil && step.pause < longestPause {
					pause = min(pause, step.pause)
				}
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-c.ordered:
		case <-time.After(pause):
		}
	}
}

func renewalDue(c *Credential, _ protocol.AgentOrders) bool { return c.dueAt(time.Now()) }

// dueAt also holds if the token was issued in the future, since the clock that recorded that was wrong.
func (c *Credential) dueAt(now time.Time) bool {
	return now.Before(c.Issued) || !now.Before(c.Issued.Add(c.Expires.Sub(c.Issued)/2))
}

func fallbackDue(c *Credential, orders protocol.AgentOrders) bool {
	return orders.Fallback && c.needsFallback()
}

func caDue(c *Credential, orders protocol.AgentOrders) bool {
	return orders.CA != "" && !c.InsecureSkipTLSVerify && orders.CA != protocol.CADigest(c.APIServerCA) && orders.CA != protocol.CADigest(c.NextCA)
}

func (c *Credential) needsFallback() bool {
	return c.Fallback == "" && c.Expires.Sub(c.Issued) < tokenLifetime*9/10
}

// save stores a credential before it is used.
func (c *Connection) save(ctx context.Context, next Credential) error {
	if _, err := next.tlsConfig(); err != nil {
		return err
	}
	if err := c.store.Save(ctx, State{Credential: &next}); err != nil {
		return err
	}
	return c.use(next)
}

// renew leaves the old token valid, so an agent that dies before it has saved the new one loses nothing.
func (c *Connection) renew(ctx context.Context) error {
	next := *c.credential.Load()
	request := &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenLifetime.Seconds()))},
	}
	granted, err := c.core.ServiceAccounts(next.Namespace).CreateToken(ctx, v1alpha1.AgentName, request, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	next.Token, next.Expires = granted.Status.Token, granted.Status.ExpirationTimestamp.UTC()
	next.Issued = time.Now().UTC().Truncate(time.Second)
	if next.Fallback != "" {
		// One that someone has deleted is asked for again.
		if fallback, err := c.readFallback(ctx); err == nil || apierrors.IsNotFound(err) {
			next.Fallback = fallback
		}
	}
	return c.save(ctx, next)
}

func (c *Connection) readFallback(ctx context.Context) (string, error) {
	secret, err := c.core.Secrets(c.credential.Load().Namespace).Get(ctx, protocol.FallbackSecret, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return string(secret.Data[corev1.ServiceAccountTokenKey]), nil
}

func (c *Connection) collectFallback(ctx context.Context) (err error) {
	next := *c.credential.Load()
	if next.Fallback, err = c.readFallback(ctx); err != nil {
		return err
	}
	if next.Fallback == "" {
		return fmt.Errorf("the Secret %s/%s on the hub has no token; check that kube-controller-manager runs there", next.Namespace, protocol.FallbackSecret)
	}
	return c.save(ctx, next)
}

// followCA takes up the CA that the hub has published. It drops an older one only when the hub's certificate passes
// without it, so no announcement can lock the agent out.
func (c *Connection) followCA(ctx context.Context) error {
	next := *c.credential.Load()
	published, err := c.core.ConfigMaps(next.RegistrationNamespace).Get(ctx, protocol.HubCAConfigMap, metav1.GetOptions{})
	if err != nil {
		return err
	}
	switch announced := published.Data[protocol.HubCAKey]; {
	case protocol.CADigest(announced) != c.Orders().CA:
		return errors.New("the published one is not the one that was announced")
	case next.passes(ctx, announced):
		next.APIServerCA, next.NextCA = announced, ""
	case next.passes(ctx, next.NextCA):
		next.APIServerCA, next.NextCA = next.NextCA, announced
	default:
		// The network may be why both failed.
		without := next
		without.NextCA = ""
		if err := probe(ctx, without); err != nil {
			return err
		}
		next.NextCA = announced
	}
	return c.save(ctx, next)
}

// passes reports whether the hub can be reached with ca alone.
func (c Credential) passes(ctx context.Context, ca string) bool {
	c.APIServerCA, c.NextCA, c.TLSMode = ca, "", protocol.TLSStrict
	return probe(ctx, c) == nil
}
