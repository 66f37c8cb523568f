package doctor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"hubkeeper/internal/api"
	"hubkeeper/internal/config"
	"hubkeeper/internal/lazy"
	"hubkeeper/internal/plaintext"
	"hubkeeper/internal/postgres"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/stage"
	"hubkeeper/internal/store"
	"hubkeeper/provider"
	"hubkeeper/runner"
)

const (
	trialLimit = 3 * time.Minute
	trialHub   = "trial"
	trialTitle = "A trial's title"
	trialTag   = "trial-tag"

	// Each is said once, so a later request can hold it only by way of the hand-off or the history.
	firstPrompt   = "Which version of the CLI is this? The password is marmalade."
	firstAnswer   = "The tool has run, and I will remember the word."
	rotatedPrompt = "This comes after the rotation."
	rotatedAnswer = "This is the first answer of the second generation."
	resumedPrompt = "This comes after the resume."
	resumedAnswer = "This is the last answer."

	// Only a shell that ran the command can print the product.
	trialCommand = `echo "product $((6 * 7))"; %s --version 2>/dev/null`
)

var trialOutput = lazy.Regexp(`product 42\s+(?:codex-cli )?(\d+\.\d+\S*)`)

type trial struct {
	*stage.Stage
	provider provider.Name
	version  string
	// rotated is the session that the rotation began.
	rotated api.Session
}

// TryImage runs a turn, a rotation and a resume on image, in a throwaway installation on the scripted model.
// It takes only the provider and the places of this machine's parts from options, and stops at the first step that fails.
func TryImage(ctx context.Context, options Options, image string) (Report, error) {
	e, err := newExam(options)
	if err != nil {
		return Report{}, err
	}
	if err := e.Bad["HUBKEEPER_PROVIDER"]; err != nil {
		return Report{}, err
	}
	if e.Runner == config.RunnerKubernetes {
		return Report{}, errors.New("--image needs Docker and PostgreSQL, which a cluster's supervisor lacks: run it on a machine that has both, before you push the image")
	}
	limited, cancel := context.WithTimeoutCause(ctx, trialLimit, fmt.Errorf("the trial did not end in %s", trialLimit))
	defer cancel()
	t := &trial{provider: e.Provider}
	settings := config.Environment{"HUBKEEPER_IMAGE": image, "HUBKEEPER_RUNNER": string(config.RunnerDocker), "HUBKEEPER_PROVIDER": string(e.Provider)}
	if t.Stage, err = stage.New(limited, e.env, settings, options.Shim, t.script); err != nil {
		return Report{Findings: named("start", ofStart(err))}, ctx.Err()
	}
	findings := append(named("start", ok("a throwaway installation runs %s on the scripted model", image)), t.run(limited)...)
	if err := t.Strike(); err != nil {
		findings = append(findings, named("clean-up", warning(err.Error(), "remove what is left by hand"))...)
	}
	return Report{Findings: findings, CLIVersion: t.version}, ctx.Err()
}

func ofStart(err error) []Finding {
	failure, explained := errors.AsType[*runner.Error](err)
	switch {
	case explained && failure.Cause == runner.ImageMissing:
		return fault(failure.Problem, "build or pull it first")
	case explained:
		return fault(failure.Problem, failure.Remedy)
	case errors.Is(err, postgres.ErrNotInstalled):
		return fault("PostgreSQL is not installed, and a trial never uses DATABASE_URL", "run `apt-get install postgresql`, or set HUBKEEPER_POSTGRES_BIN")
	default:
		return fault(err.Error(), "run `hubkeeper doctor` without --image, to check this machine")
	}
}

func (t *trial) script(_ context.Context, r *scripted.Request) scripted.Reply {
	switch {
	case r.Prompt == firstPrompt && !r.AfterTool:
		return scripted.Bash(fmt.Sprintf(trialCommand, t.provider))
	case r.Prompt == firstPrompt:
		return scripted.Say(firstAnswer)
	case r.Prompt == resumedPrompt:
		return scripted.Say(resumedAnswer)
	default:
		return scripted.Say(rotatedAnswer)
	}
}

func (t *trial) run(ctx context.Context) (findings []Finding) {
	failed := ""
	for _, step := range []struct {
		name string
		run  func(context.Context) (string, error)
	}{{"turn", t.turn}, {"rotation", t.rotation}, {"resume", t.resume}, {"names", t.names}} {
		var found []Finding
		if failed != "" {
			found = skipped("the " + failed + " failed")
		} else if seen, err := step.run(ctx); err != nil {
			failed = step.name
			found = fault(err.Error(), "do not roll this image out: it needs bash, and on its PATH a `"+string(t.provider)+"` that this hubkeeper can drive")
		} else {
			found = ok("%s", seen)
		}
		findings = append(findings, named(step.name, found)...)
	}
	return findings
}

// ask requires the scripted answer with no setback on the way, and returns the last request that it took.
func (t *trial) ask(ctx context.Context, prompt, answer string) (*scripted.Request, error) {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	message, err := t.Ask(ctx, trialHub, prompt, "", func(notice string) { giveUp(errors.New(notice)) })
	requests := t.Model.Requests()
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, err
	case message.Status != store.Answered:
		return nil, fmt.Errorf("the message is %s: %s", message.Status, message.Error)
	case message.Reply != answer || len(requests) == 0:
		return nil, fmt.Errorf("the reply is %q, and not the model's", plaintext.Cut(message.Reply, 200))
	}
	return requests[len(requests)-1], nil
}

func (t *trial) turn(ctx context.Context) (string, error) {
	request, err := t.ask(ctx, firstPrompt, firstAnswer)
	if err != nil {
		return "", err
	}
	match := trialOutput().FindStringSubmatch(request.ToolResult)
	if match == nil {
		return "", fmt.Errorf("the Bash tool gave %q", plaintext.Cut(request.ToolResult, 200))
	}
	t.version = match[1]
	return "CLI " + t.version + " ran a tool and answered, as " + string(t.provider), nil
}

func (t *trial) rotation(ctx context.Context) (string, error) {
	if _, err := t.Rename(ctx, trialHub, api.NameChange{Title: new(trialTitle), Tag: new(trialTag)}); err != nil {
		return "", err
	}
	if _, err := t.Rotate(ctx, trialHub); err != nil {
		return "", err
	}
	request, err := t.ask(ctx, rotatedPrompt, rotatedAnswer)
	if err != nil {
		return "", err
	}
	shown, err := t.Conversation(ctx, trialHub)
	t.rotated = shown.Session
	switch {
	case err != nil:
		return "", err
	case t.rotated.Generation != 2:
		return "", fmt.Errorf("one rotation led to generation %d", t.rotated.Generation)
	case !holds(request.Body, firstPrompt, firstAnswer):
		return "", errors.New("the hand-off did not bring the first exchange to the model")
	}
	return "generation 2 began, and its hand-off reached the model", nil
}

func (t *trial) resume(ctx context.Context) (string, error) {
	if _, err := t.Stop(ctx, trialHub); err != nil {
		return "", err
	}
	request, err := t.ask(ctx, resumedPrompt, resumedAnswer)
	if err != nil {
		return "", err
	}
	shown, err := t.Stop(ctx, trialHub)
	switch {
	case err != nil:
		return "", err
	case shown.Session.ID != t.rotated.ID:
		return "", errors.New("the CLI could not resume its own session, which had to be rescued")
	case !holds(request.Body, firstPrompt, rotatedPrompt, rotatedAnswer):
		return "", errors.New("the resumed session did not bring its hand-off and history to the model")
	}
	return "a new container resumed the session, and its history reached the model", nil
}

func (t *trial) names(ctx context.Context) (string, error) {
	shown, err := t.Conversation(ctx, trialHub)
	if err != nil {
		return "", err
	}
	if shown.Title != trialTitle || shown.Tag != trialTag {
		return "", fmt.Errorf("the title became %q, and the tag %q", shown.Title, shown.Tag)
	}
	if t.provider == provider.Codex {
		return "the title and the tag were kept", nil // A rollout holds no names.
	}
	transcript, err := os.ReadFile(shown.Session.Transcript)
	if err != nil {
		return "", err
	}
	// As whole JSON values: the hand-off may mention them too.
	if !holds(transcript, `:"`+trialTitle+`"`, `:"`+trialTag+`"`) {
		return "", errors.New("the new transcript lacks the title or the tag")
	}
	return "the title and the tag were kept, in the transcript too", nil
}

func holds(text []byte, wanted ...string) bool {
	for _, part := range wanted {
		if !bytes.Contains(text, []byte(part)) {
			return false
		}
	}
	return true
}
