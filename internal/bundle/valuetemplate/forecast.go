package valuetemplate

import (
	"math"
	"reflect"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
)

// forecast bounds the size of the result, and the work, of the functions that can make far more than they are given.
// The others are measured after the call.
func forecast(name string, arguments []reflect.Value) (size, work float64) {
	number := func(i int) float64 { return math.Abs(float64(arguments[i].Int())) }
	text := func(i int) string { return arguments[i].String() }
	length := func(i int) float64 { return float64(len(text(i))) }
	count := func(i int, part string) float64 { return float64(strings.Count(text(i), part) + 1) }
	items := func(i int) float64 { return sizeOf(arguments[i], 0) / itemCost }

	switch strings.ToLower(strings.TrimPrefix(name, "must")) {
	case "repeat":
		return number(0) * length(1), 0
	case "indent", "nindent":
		return number(0) * count(1, "\n"), 0
	case "until", "randalpha", "randalphanum", "randascii", "randnumeric", "randbytes":
		return number(0) * itemCost, 0
	case "untilstep":
		return steps(arguments[0].Int(), arguments[2].Int(), arguments[1].Int()) * itemCost, 0
	case "seq":
		bounds, _ := arguments[0].Interface().([]int)
		return sequence(bounds) * itemCost, 0
	case "replace":
		return count(2, text(0)) * length(1), 0
	case "split", "splitlist":
		return count(1, text(0)) * itemCost, 0
	case "splitn":
		return count(2, text(0)) * itemCost, 0
	case "wrapwith":
		return (length(2)/max(float64(arguments[0].Int()), 1) + 1) * 2 * length(1), 0
	case "join":
		return length(0) * listLength(arguments[1]), 0
	case "printf":
		return formatted(text(0), sizeOf(arguments[1], 0)), 0
	case "fromjson":
		return (count(0, ",") + count(0, "[") + count(0, "{")) * itemCost, 0
	case "uniq":
		return 0, items(0) * items(0)
	case "without":
		return 0, items(0) * items(1)
	case "trimall":
		return 0, length(0) * length(1)
	case "regexmatch", "regexfind":
		return 0, programSize(text(0)) * length(1)
	case "regexfindall", "regexsplit":
		return 0, (programSize(text(0)) + itemCost) * length(1)
	case "regexreplaceall", "regexreplaceallliteral":
		return 0, (programSize(text(0)) + length(2)) * (length(1) + 1)
	}
	return 0, 0
}

func steps(from, step, to int64) float64 {
	const overflows = 1 << 61 // A loop with such bounds may wrap around, and never end.
	if max(math.Abs(float64(from)), math.Abs(float64(step)), math.Abs(float64(to))) > overflows {
		return math.Inf(1)
	}
	return math.Abs(float64(to-from)) / max(math.Abs(float64(step)), 1)
}

func sequence(bounds []int) float64 {
	switch len(bounds) {
	case 1:
		return steps(1, 1, int64(bounds[0]))
	case 2:
		return steps(int64(bounds[0]), 1, int64(bounds[1]))
	case 3:
		return steps(int64(bounds[0]), int64(bounds[1]), int64(bounds[2]))
	}
	return 0
}

func listLength(value reflect.Value) float64 {
	if list := reflect.ValueOf(value.Interface()); list.Kind() == reflect.Slice {
		return float64(list.Len())
	}
	return 1
}

var (
	verb  = regexp.MustCompile(`%[^a-zA-Z%]*`)
	width = regexp.MustCompile(`[0-9]+|\*`)
)

// formatted bounds what printf makes. A width applies to each item of a list, and an index repeats an argument.
func formatted(format string, argumentSize float64) float64 {
	const widest = 1e6 // fmt refuses more.
	size := argumentSize * float64(strings.Count(format, "["))
	for _, flags := range verb.FindAllString(format, -1) {
		for _, digits := range width.FindAllString(flags, -1) {
			columns, err := strconv.ParseFloat(digits, 64)
			if err != nil {
				columns = widest
			}
			size += columns * argumentSize / itemCost
		}
	}
	return size
}

// programSize returns how many steps a regular expression may take for each byte of input.
func programSize(expression string) float64 {
	const longest = 16 << 10
	if len(expression) > longest {
		return math.Inf(1)
	}
	parsed, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return 0
	}
	return expanded(parsed)
}

func expanded(expression *syntax.Regexp) float64 {
	size := float64(1 + len(expression.Rune))
	for _, part := range expression.Sub {
		size += expanded(part)
	}
	return size * float64(max(expression.Min, expression.Max, 1))
}
