// Command hubkeeper supervises long-lived coding agents, and is the operator's client for that supervisor.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"

	"github.com/alecthomas/kong"

	"hubkeeper/internal/client"
	"hubkeeper/internal/config"
	"hubkeeper/internal/plaintext"
	"hubkeeper/internal/shim"
)

type commands struct {
	Serve   serveCommand   `cmd:"" group:"Run" help:"Run the supervisor. The environment configures it."`
	Image   imageCommand   `cmd:"" group:"Run" help:"Work with the agent image."`
	Demo    demoCommand    `cmd:"" group:"Run" help:"Watch a hub answer, rotate and sleep, on a scripted model."`
	Version versionCommand `cmd:"" group:"Run" help:"Print the version."`

	Completion completionCommand `cmd:"" group:"Run" help:"Print a completion script for bash, zsh or fish."`

	Status statusCommand `cmd:"" group:"On call" help:"Show the fleet on one screen. Exits 0 if all is well, 1 on a warning and 2 on trouble."`
	Why    whyCommand    `cmd:"" group:"On call" help:"Say what a conversation is waiting for, and what helps."`
	Hosts  hostsCommand  `cmd:"" group:"On call" help:"List the supervisors, with their load, version and last beat."`
	Doctor doctorCommand `cmd:"" group:"On call" help:"Check the settings and every part, with the daemon up or down."`
	Events eventsCommand `cmd:"" group:"On call" help:"Show the timeline of wakes, turns, stops, rotations and levers."`
	Logs   logsCommand   `cmd:"" group:"On call" help:"Show what a conversation's CLI wrote to standard error."`
	Outbox outboxCommand `cmd:"" group:"On call" help:"List, retry and drop the posts that have not reached their channels."`
	Spend  spendCommand  `cmd:"" group:"On call" help:"Show tokens and cost."`

	Pause     pauseCommand     `cmd:"" group:"Levers" help:"Start no more turns, in one conversation or in all. Messages are kept."`
	Resume    resumeCommand    `cmd:"" group:"Levers" help:"Undo pause or drain, and try what is waiting at once."`
	Interrupt interruptCommand `cmd:"" group:"Levers" help:"End a conversation's open turn, with a notice to its sender."`
	Retry     retryCommand     `cmd:"" group:"Levers" help:"Send a failed message again, or try a delayed one now."`
	Cancel    cancelCommand    `cmd:"" group:"Levers" help:"End a message without an answer."`
	Drain     drainCommand     `cmd:"" group:"Levers" help:"Let a host's turns end, stop its containers and start no more."`
	Rm        rmCommand        `cmd:"" group:"Levers" help:"Remove a conversation. It asks first, and keeps the files."`

	Send   sendCommand   `cmd:"" group:"Conversations" help:"Send a message and print the reply."`
	Chat   chatCommand   `cmd:"" group:"Conversations" help:"Talk to a conversation, a line at a time."`
	Ls     lsCommand     `cmd:"" group:"Conversations" help:"List conversations."`
	Show   showCommand   `cmd:"" group:"Conversations" help:"Show a conversation's session, archives and latest runs."`
	Search searchCommand `cmd:"" group:"Conversations" help:"Search what was said, in every generation."`
	Rename renameCommand `cmd:"" group:"Conversations" help:"Set a conversation's title."`
	Tag    tagCommand    `cmd:"" group:"Conversations" help:"Set a conversation's tag."`
	Rotate rotateCommand `cmd:"" group:"Conversations" help:"Rotate a conversation's session, once its turn has ended."`
	Stop   stopCommand   `cmd:"" group:"Conversations" help:"Stop a conversation's container. The next message wakes it."`
	Warm   warmCommand   `cmd:"" group:"Conversations" help:"Keep a conversation's container running, so that no message waits for a wake."`
	Import importCommand `cmd:"" group:"Conversations" help:"Copy a transcript in as a conversation's session."`

	Agents agentsCommand `cmd:"" group:"Agents" help:"Apply, export and list named agents."`
	Shell  shellCommand  `cmd:"" group:"Agents" help:"Open a terminal in a conversation's sandbox."`

	Schedule scheduleCommand `cmd:"" group:"Agents" help:"Add, list, run, pause and remove schedules."`
	Pin      pinCommand      `cmd:"" group:"Agents" help:"List and edit the notes that open every successor session."`

	Allow allowCommand `cmd:"" group:"Chats" help:"Approve a sender in a chat, list who is heard and who asks, or withdraw an approval."`
	Route routeCommand `cmd:"" group:"Chats" help:"Say which conversation a chat's messages go to."`

	Export  exportCommand  `cmd:"" group:"History" help:"Write one conversation as plain files, which import takes back."`
	Backup  backupCommand  `cmd:"" group:"History" help:"Write the whole installation to one file, while serving."`
	Restore restoreCommand `cmd:"" group:"History" help:"Restore a backup into an empty data directory. It then starts paused."`
	Recover recoverCommand `cmd:"" group:"History" help:"Give up a data directory that is lost, and restart the conversations from the database."`
	Archive archiveCommand `cmd:"" group:"History" help:"List, read, verify, restore and prune past generations."`
	Fork    forkCommand    `cmd:"" group:"History" help:"Start a new conversation from another's history."`

	Transcripts transcriptsCommand `cmd:"" group:"Transcripts" help:"List, export and repair the sessions in any Claude config folder, with no daemon."`
}

// exitStatus ends a command that has already said all there is to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func main() {
	// The shim starts in every container, so it pays for no flag parsing.
	if len(os.Args) > 1 && os.Args[1] == "shim" {
		os.Exit(shim.Main(os.Args[2:]))
	}
	if len(os.Args) == 1 {
		os.Args = append(os.Args, "--help")
	}
	env := config.ParseEnvironment(os.Environ())
	err := kong.Parse(grammarFor(os.Args[1]),
		kong.Name("hubkeeper"),
		kong.Description("A supervisor for long-lived coding agents: a hub never goes silent, and never forgets."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.BindTo(context.Background(), (*context.Context)(nil)),
		kong.Bind(env),
		kong.BindSingletonProvider(config.Load),
		kong.BindToProvider(func() (*client.Client, error) { return client.New(env) }),
	).Run()
	if status, silent := errors.AsType[exitStatus](err); silent {
		os.Exit(int(status))
	}
	if err != nil {
		warn(strings.ReplaceAll(err.Error(), "\n", "; "))
		os.Exit(1)
	}
}

// grammarFor returns only the command that is named, because building all of them takes a quarter of a short call.
// Help, completion and a misspelt name need the whole.
func grammarFor(name string) any {
	for field := range reflect.TypeFor[commands]().Fields() {
		if strings.ToLower(field.Name) == name && field.Type != reflect.TypeFor[completionCommand]() {
			return reflect.New(reflect.StructOf([]reflect.StructField{{Name: field.Name, Type: field.Type, Tag: field.Tag}})).Interface()
		}
	}
	return &commands{}
}

// warn prints one line beside a command's output.
func warn(text string) { fmt.Fprintln(os.Stderr, "hubkeeper: "+plaintext.Line(text)) }
