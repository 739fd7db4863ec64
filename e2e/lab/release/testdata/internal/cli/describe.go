package cli

import (
	"reflect"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/noderota/noderota/internal/await"
	"github.com/noderota/noderota/internal/plan"
	"github.com/noderota/noderota/internal/prepull"
	"github.com/noderota/noderota/internal/retire"
	"github.com/noderota/noderota/internal/status"
	"github.com/noderota/noderota/internal/steer"
)

// Surface is release.Surface.
type Surface struct{ Flags, JSONKeys []string }

var documents = map[string]any{
	"status": status.Report{}, "plan": plan.Plan{}, "drain": retire.Result{}, "wait": await.Result{}, "prepull": prepull.Result{},
	"pause": steer.Paused{}, "resume": steer.Resumed{}, "reboot": steer.Reboots{}, "unlock": steer.Unlocked{}, "version": buildFacts{},
}

// Describe lists every command's flags and JSON keys.
func Describe() map[string]Surface {
	commands := map[string]Surface{}
	for _, command := range newRoot(Process{Args: []string{"noderota"}}).Commands() {
		var s Surface
		add := func(flag *pflag.Flag) { s.Flags = append(s.Flags, arguments(flag)...) }
		command.LocalFlags().VisitAll(add)
		command.InheritedFlags().VisitAll(add)
		if command.Flags().Lookup("output") != nil {
			s.JSONKeys = keys("", reflect.TypeOf(documents[command.Name()]))
		}
		commands[command.Name()] = s
	}
	return commands
}

func arguments(flag *pflag.Flag) []string {
	value := "=" + flag.DefValue
	if flag.NoOptDefVal != "" {
		value = ""
	}
	if flag.Shorthand == "" {
		return []string{"--" + flag.Name + value}
	}
	return []string{"--" + flag.Name + value, "-" + flag.Shorthand + value}
}

func keys(path string, t reflect.Type) (all []string) {
	switch kind := t.Kind(); {
	case kind == reflect.String, t == reflect.TypeFor[time.Time]():
		return []string{path + " string"}
	case kind == reflect.Bool:
		return []string{path + " bool"}
	case kind == reflect.Int:
		return []string{path + " number"}
	case kind == reflect.Slice:
		return keys(path+"[]", t.Elem())
	}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case field.Anonymous:
			all = append(all, keys(path, field.Type)...)
		case field.IsExported() && name != "-":
			all = append(all, keys(path+"."+name, field.Type)...)
		}
	}
	return all
}
