package render

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/spf13/pflag"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/images"
	"github.com/fleet/fleet/internal/bundle/render/worker"
)

// waitFactor leaves a render the time to wait for a processor, for lookups and for DNS.
const waitFactor = 12

// Options bound a [Renderer]. The zero value has the defaults.
type Options struct {
	// Timeout bounds the processor time of one render. The default is 10 seconds.
	Timeout time.Duration
	// MaxMemory bounds the bytes that one render holds. The default is 1 GiB.
	MaxMemory int64
	// Workers is how many renders run at once. The default is the number of processors, and at most 4.
	Workers int
	// Limits bound chart archives and YAML.
	Limits bundle.Limits
	// Images, if set, is the site whose copies of container images the objects are pointed at.
	Images images.Site
}

func (o Options) withDefaults() Options {
	if o.Timeout <= 0 {
		o.Timeout = 10 * time.Second
	}
	if o.MaxMemory <= 0 {
		o.MaxMemory = 1 << 30
	}
	if o.Workers <= 0 {
		o.Workers = min(runtime.GOMAXPROCS(0), 4)
	}
	o.Limits = o.Limits.WithDefaults()
	return o
}

// AddFlags adds --render-timeout, --max-render-bytes and --render-workers. Limits has flags of its own.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	defaults := o.withDefaults()
	flags.DurationVar(&o.Timeout, "render-timeout", defaults.Timeout, "most processor time that one render may use")
	flags.Int64Var(&o.MaxMemory, "max-render-bytes", defaults.MaxMemory, "most memory that one render may hold")
	flags.IntVar(&o.Workers, "render-workers", o.Workers, "renders at once; the default is the number of processors, up to 4")
}

// Renderer renders in a pool of worker processes, which start on demand and end when idle. It is safe for
// concurrent use.
type Renderer struct {
	options Options
	pool    *worker.Pool[job, outcome]
}

// New returns a Renderer. It starts no process yet.
func New(options Options) *Renderer {
	options = options.withDefaults()
	limits := worker.Limits{Processor: options.Timeout, Elapsed: options.Timeout * waitFactor, Memory: options.MaxMemory}
	return &Renderer{options: options, pool: worker.NewPool[job, outcome](options.Workers, limits)}
}

// Close ends the workers.
func (r *Renderer) Close() { r.pool.Close() }

// Render returns what one cluster gets. An error that is a [bundle.Finding] is a fault of the bundle. Any other comes
// from the context, the [Cluster] or the machine, and may pass when tried again.
func (r *Renderer) Render(ctx context.Context, request Request) (*Result, error) {
	work, err := newJob(request, r.options.Limits)
	if err != nil {
		return nil, err
	}
	return r.run(ctx, request, work)
}

func (r *Renderer) run(ctx context.Context, request Request, work *job) (*Result, error) {
	work.MaxPasses = int64(r.options.Timeout / timePerPass)
	private := newSecrets(request.ExtraValues)
	decrypted, err := work.decrypt(request, private)
	if err != nil {
		return nil, err
	}
	result, err := r.runDecrypted(ctx, request, work, private)
	return result, decrypted.excused(err)
}

func (r *Renderer) runDecrypted(ctx context.Context, request Request, work *job, private secrets) (*Result, error) {
	lookups := &lookupRelay{cluster: request.Cluster, secrets: private}
	out, err := r.pool.Run(ctx, work, lookups.answer)
	switch {
	case lookups.err != nil:
		return nil, lookups.err
	case err != nil:
		return nil, r.explainStop(err, work)
	case out.Fault != nil:
		return nil, work.present(out.excused(*out.Fault), private)
	}
	result, err := out.result(work)
	if err != nil {
		return nil, err
	}
	for i, warning := range result.Warnings {
		result.Warnings[i] = work.present(warning, private)
	}
	rewriteImages(result, r.options.Images, request.Bundle.Config.Images)
	if err := finish(ctx, result, request); err != nil {
		if finding, ok := errors.AsType[bundle.Finding](err); ok {
			return nil, work.present(out.excused(finding), private)
		}
		return nil, err
	}
	return result, nil
}

// explainStop turns a worker's death at a limit into a finding.
func (r *Renderer) explainStop(err error, work *job) error {
	var message string
	switch {
	case errors.Is(err, worker.ErrTimeout):
		message = fmt.Sprintf("rendering took longer than the limit of %s; look for a loop that does not end, or raise --render-timeout", r.options.Timeout)
	case errors.Is(err, worker.ErrMemory):
		message = fmt.Sprintf("rendering needed more memory than the limit of %d MiB; look for a loop that does not end, or raise --max-render-bytes", r.options.MaxMemory>>20)
	case errors.Is(err, worker.ErrStack):
		message = "rendering nests calls without end; look for a template or tpl value that calls itself, or a map that holds itself"
	default:
		return fmt.Errorf("render %s: %w", work.Name, err)
	}
	return work.present(place{File: work.mainFile()}.errorf(bundle.ReasonLimitExceeded, "%s", message), nil)
}
