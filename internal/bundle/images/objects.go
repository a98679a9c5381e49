package images

import "slices"

// Named returns what an object gives as the images of its containers and image volumes, at any depth, so that the pod
// templates of custom resources count. The names are as written, in no order.
func Named(object map[string]any) []string {
	var names []string
	walker{visit: func(name string) string {
		names = append(names, name)
		return name
	}}.object(object)
	return names
}

// Rewrite points an object at the site's copies: where [Named] finds an image, and wherever a whole value equals one
// of listed, the images of fleet.yaml.
func (s Site) Rewrite(object map[string]any, listed []string) {
	if s.Registry == "" {
		return
	}
	walker{listed: listed, visit: func(name string) string {
		ref, err := Parse(name)
		if err != nil {
			return name // Such as a placeholder that an admission webhook fills in.
		}
		if copied, ok := s.Locate(ref); ok {
			return copied.String()
		}
		return name
	}}.object(object)
}

// walker replaces each image's name with what visit returns.
type walker struct {
	listed []string
	visit  func(name string) string
}

func (w walker) object(object map[string]any) {
	if object["kind"] != "CustomResourceDefinition" { // Its schema may hold examples and defaults.
		w.value(object)
	}
}

func (w walker) value(value any) any {
	switch value := value.(type) {
	case string:
		if slices.Contains(w.listed, value) {
			return w.visit(value)
		}
	case []any:
		for i, item := range value {
			value[i] = w.value(item)
		}
	case map[string]any:
		for key, field := range value {
			if items, ok := field.([]any); ok {
				w.podList(key, items)
			}
			value[key] = w.value(field)
		}
	}
	return value
}

func (w walker) podList(key string, items []any) {
	for _, item := range items {
		fields, _ := item.(map[string]any)
		switch key {
		case "containers", "initContainers", "ephemeralContainers":
			w.field(fields, "image")
		case "volumes":
			source, _ := fields["image"].(map[string]any)
			w.field(source, "reference")
		}
	}
}

func (w walker) field(fields map[string]any, key string) {
	if name, _ := fields[key].(string); name != "" {
		fields[key] = w.visit(name)
	}
}
