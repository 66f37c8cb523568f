package doctor

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"hubkeeper/internal/config"
	"hubkeeper/internal/daemon"
	"hubkeeper/runner"
)

// sandbox checks the engine, the image and the shim, with the runner's own checks.
// Those copy the shim, so the runner gets a temporary folder in place of the installation's.
func (e *exam) sandbox(ctx context.Context) []Finding {
	if e.Runner == config.RunnerProcess {
		return append(warning("HUBKEEPER_RUNNER=process uses no engine or image, and isolates nothing", "unset it, unless this host is itself the sandbox"),
			named("cli", e.hostCLI())...)
	}
	if e.unknown("DOCKER_HOST") {
		return slices.Concat(leftToDaemon(), named("image", leftToDaemon()), named("shim", leftToDaemon()))
	}
	settings := e.Config
	scratch, scratchErr := os.MkdirTemp("", "hubkeeper-doctor-")
	if scratchErr == nil {
		defer os.RemoveAll(scratch)
		settings.DataDir, settings.RunDir = scratch, scratch
	}
	engine, err := daemon.NewRunner(settings, "doctor", e.options.Shim)
	if err != nil {
		return fault(err.Error(), "correct DOCKER_HOST")
	}
	defer engine.Close()
	ofEngine := ok("the engine answers at %s", cmp.Or(e.DockerHost, "its default socket"))
	if _, err := engine.List(ctx); err != nil {
		ofEngine = e.ofRunner(err)
	} else if examiner, can := engine.(runner.Examiner); can {
		if found := examiner.Examine(ctx); found.Unfit != nil {
			ofEngine = e.ofRunner(found.Unfit)
		} else if found.Lax != nil {
			ofEngine = append(ofEngine, warning(found.Lax.Problem, found.Lax.Remedy)...)
		}
	}
	if err = scratchErr; err == nil {
		err = engine.Check(ctx, e.Image)
	}
	ofImage, ofShim := e.imageAndShim(err, ofEngine[0].Verdict == OK)
	return slices.Concat(ofEngine, named("image", ofImage), named("shim", ofShim))
}

// hostCLI looks for the default agent's CLI, which has its provider's name, where the process runner will.
func (e *exam) hostCLI() []Finding {
	if e.foreign {
		return leftToDaemon()
	}
	for _, dir := range filepath.SplitList(e.Path) {
		if path, err := exec.LookPath(filepath.Join(dir, string(e.Provider))); err == nil && filepath.IsAbs(path) {
			return ok("%s is on PATH", path)
		}
	}
	return fault("`"+string(e.Provider)+"` is not on PATH", "install it, or add its folder to the daemon's PATH")
}

// imageAndShim reads the result of the runner's Check, which judges the shim, copies it, and then looks for the image.
func (e *exam) imageAndShim(err error, engineUp bool) (image, shim []Finding) {
	shim = ok("this binary is static, so it can be a container's PID 1")
	failure, explained := errors.AsType[*runner.Error](err)
	_, inFile := errors.AsType[*fs.PathError](err)
	unusable := explained && failure.Cause == runner.ShimUnusable
	switch {
	case inFile, unusable && errors.Is(err, syscall.EACCES):
		const why = "the temporary folder cannot hold a program: set TMPDIR to one that has room and is not noexec"
		return skipped(why), skipped(why)
	case unusable:
		return skipped("the shim is unusable"), e.ofRunner(err)
	case !engineUp:
		return skipped("the engine cannot be used"), shim
	case e.Bad["HUBKEEPER_IMAGE"] != nil:
		return skipped("HUBKEEPER_IMAGE is unusable"), shim
	case e.unknown("HUBKEEPER_IMAGE"):
		return leftToDaemon(), shim
	case err != nil:
		return e.ofRunner(err), shim
	default:
		return ok("the engine has %s", e.Image), shim
	}
}

func (e *exam) ofRunner(err error) []Finding {
	failure, explained := errors.AsType[*runner.Error](err)
	switch {
	case !explained:
		return fault(err.Error(), "check DOCKER_HOST, and `docker info`")
	case e.shutOut(err):
		return skipped(failure.Problem)
	default:
		return fault(failure.Problem, failure.Remedy)
	}
}
