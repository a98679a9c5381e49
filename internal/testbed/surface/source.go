package surface

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strconv"
	"strings"
)

// parsePackage leaves out tests, and generated files, which follow from the rest.
func parsePackage(checkout, dir string) (files []*ast.File, err error) {
	names, err := filepath.Glob(filepath.Join(checkout, dir, "*.go"))
	if err != nil || len(names) == 0 {
		return nil, fmt.Errorf("%s has no package %s", checkout, dir)
	}
	for _, name := range names {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		if !strings.HasSuffix(name, "_test.go") && !ast.IsGenerated(file) {
			files = append(files, file)
		}
	}
	return files, nil
}

// readExports lists what another module can name, as PACKAGE NAME or PACKAGE TYPE.MEMBER. A constant that is written
// as a string has its value too, since that is stored in people's objects and scripts.
func readExports(checkout string, dirs ...string) (names []string, err error) {
	for _, dir := range dirs {
		files, err := parsePackage(checkout, dir)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			ast.FileExports(file)
			for _, declaration := range file.Decls {
				for _, name := range declared(declaration) {
					names = append(names, dir+" "+name)
				}
			}
		}
	}
	return names, nil
}

// declared takes a declaration that [ast.FileExports] has trimmed.
func declared(declaration ast.Decl) (names []string) {
	ast.Inspect(declaration, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.GenDecl:
			return true
		case *ast.FuncDecl:
			if node.Recv == nil {
				names = append(names, node.Name.Name)
			} else if receiver := typeName(node.Recv.List[0].Type); token.IsExported(receiver) {
				names = append(names, receiver+"."+node.Name.Name)
			}
		case *ast.TypeSpec:
			names = append(names, node.Name.Name)
			for _, member := range members(node.Type) {
				names = append(names, node.Name.Name+"."+member)
			}
		case *ast.ValueSpec:
			for i, name := range node.Names {
				if value, ok := stringAt(node.Values, i); ok {
					names = append(names, fmt.Sprintf("%s = %q", name, value))
				} else {
					names = append(names, name.Name)
				}
			}
		}
		return false
	})
	return names
}

// members names a struct's fields, or an interface's methods, with what is embedded.
func members(of ast.Expr) (names []string) {
	var fields []*ast.Field
	switch of := of.(type) {
	case *ast.StructType:
		fields = of.Fields.List
	case *ast.InterfaceType:
		fields = of.Methods.List
	}
	for _, field := range fields {
		if len(field.Names) == 0 {
			names = append(names, typeName(field.Type))
		}
		for _, name := range field.Names {
			names = append(names, name.Name)
		}
	}
	return names
}

// typeName drops a type's package and star.
func typeName(of ast.Expr) string {
	switch of := of.(type) {
	case *ast.StarExpr:
		return typeName(of.X)
	case *ast.SelectorExpr:
		return of.Sel.Name
	case *ast.Ident:
		return of.Name
	}
	return ""
}

func stringAt(list []ast.Expr, i int) (string, bool) {
	if i >= len(list) {
		return "", false
	}
	literal, ok := list[i].(*ast.BasicLit)
	if !ok || literal.Kind != token.STRING {
		return "", false
	}
	value, err := strconv.Unquote(literal.Value)
	return value, err == nil
}

// readRoutes lists the patterns, each as METHOD PATH, that a package gives to a ServeMux. Those without a method
// serve profiles, and are no promise.
func readRoutes(checkout, dir string) (routes []string, err error) {
	files, err := parsePackage(checkout, dir)
	for _, file := range files {
		for node := range ast.Preorder(file) {
			if call, ok := node.(*ast.CallExpr); ok && strings.HasPrefix(typeName(call.Fun), "Handle") {
				if pattern, _ := stringAt(call.Args, 0); strings.Contains(pattern, " /") {
					routes = append(routes, pattern)
				}
			}
		}
	}
	return routes, err
}
