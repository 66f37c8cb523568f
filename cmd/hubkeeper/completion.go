package main

import (
	"os"
	"strings"
	"text/template"

	"github.com/alecthomas/kong"
)

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"The shell: ${enum}."`
}

// Run derives the script from the parser's own model, so it cannot drift from the commands.
func (c completionCommand) Run(parsed *kong.Context) error {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"join":      strings.Join,
		"quote":     func(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" },
		"fishQuote": func(s string) string { return "'" + strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(s) + "'" },
	}).Parse(completionScripts)).ExecuteTemplate(os.Stdout, c.Shell, completionsUnder(parsed.Model.Node, parsed.Model.Name))
}

// completion is what may follow a command, such as "hubkeeper archive".
type completion struct {
	Command      string
	Words, Flags []candidate
}

type candidate struct {
	Name, Help string
	TakesValue bool
	Values     []string
}

func completionsUnder(node *kong.Node, command string) []completion {
	own := completion{Command: command}
	var below []completion
	for _, child := range node.Children {
		if !child.Hidden {
			own.Words = append(own.Words, candidate{Name: child.Name, Help: child.Help})
			below = append(below, completionsUnder(child, command+" "+child.Name)...)
		}
	}
	for _, argument := range node.Positional {
		for _, choice := range choicesOf(argument) {
			own.Words = append(own.Words, candidate{Name: choice, Help: argument.Help})
		}
	}
	for _, flags := range node.AllFlags(true) {
		for _, flag := range flags {
			own.Flags = append(own.Flags, candidate{Name: flag.Name, Help: flag.Help, TakesValue: !flag.IsBool(), Values: choicesOf(flag.Value)})
		}
	}
	return append([]completion{own}, below...)
}

func choicesOf(value *kong.Value) []string {
	return strings.Fields(strings.ReplaceAll(value.Enum, ",", " "))
}

// Each script finds the longest command among the words so far, and offers file names where it has nothing better.
const completionScripts = `
{{- define "commands"}}{{range $i, $c := .}}{{if $i}}|{{end}}'{{.Command}}'{{end}}{{end}}

{{- define "bash" -}}
_hubkeeper() {
  local command=hubkeeper word offers flags
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    case "$command $word" in {{template "commands" .}}) command+=" $word" ;; esac
  done
  case $command in
{{- range .}}
    '{{.Command}}') offers='{{range .Words}}{{.Name}} {{end}}' flags='{{range .Flags}}--{{.Name}} {{end}}' ;;
{{- end}}
  esac
  case "$command $3" in
{{- range $c := .}}{{range .Flags}}{{if .Values}}
    '{{$c.Command}} --{{.Name}}') offers='{{join .Values " "}}' ;;
{{- end}}{{end}}{{end}}
  esac
  [[ $2 == -* ]] && offers=$flags
  mapfile -t COMPREPLY < <(compgen -W "$offers" -- "$2")
}
complete -o default -F _hubkeeper hubkeeper
{{end}}

{{- define "zsh" -}}
#compdef hubkeeper
_hubkeeper() {
  local command=hubkeeper word
  local -a offers flags
  for word in "${(@)words[2,CURRENT-1]}"; do
    case "$command $word" in {{template "commands" .}}) command+=" $word" ;; esac
  done
  case $command in
{{- range .}}
    '{{.Command}}')
      offers=({{range .Words}} {{quote (print .Name ":" .Help)}}{{end}} )
      flags=({{range .Flags}} {{quote (print "--" .Name ":" .Help)}}{{end}} ) ;;
{{- end}}
  esac
  case "$command $words[CURRENT-1]" in
{{- range $c := .}}{{range .Flags}}{{if .Values}}
    '{{$c.Command}} --{{.Name}}') offers=({{join .Values " "}}) ;;
{{- end}}{{end}}{{end}}
  esac
  [[ $words[CURRENT] == -* ]] && offers=("${flags[@]}")
  _describe hubkeeper offers || _files
}
if [[ $funcstack[1] == _hubkeeper ]]; then _hubkeeper; else compdef _hubkeeper hubkeeper; fi
{{end}}

{{- define "fish" -}}
function __hubkeeper_at
    set -l command hubkeeper
    for word in (commandline -opc)[2..]
        contains -- "$command $word"{{range .}} '{{.Command}}'{{end}}; and set command "$command $word"
    end
    test "$command" = "$argv"
end
{{- range $c := .}}
{{- range .Words}}
complete -c hubkeeper -n '__hubkeeper_at {{$c.Command}}' -f -a {{.Name}} -d {{fishQuote .Help}}
{{- end}}
{{- range .Flags}}
complete -c hubkeeper -n '__hubkeeper_at {{$c.Command}}' -l {{.Name}} -d {{fishQuote .Help}}
{{- if .Values}} -x -a '{{join .Values " "}}'{{else if .TakesValue}} -r{{end}}
{{- end}}
{{- end}}
{{end}}`
