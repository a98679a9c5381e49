package valuetemplate

import "text/template/parse"

// visit calls f for every node below node, and then for node.
func visit(node parse.Node, f func(parse.Node)) {
	for _, child := range children(node) {
		visit(child, f)
	}
	f(node)
}

func children(node parse.Node) []parse.Node {
	switch node := node.(type) {
	case *parse.ListNode:
		return node.Nodes
	case *parse.ActionNode:
		return []parse.Node{node.Pipe}
	case *parse.PipeNode:
		commands := make([]parse.Node, len(node.Cmds))
		for i, command := range node.Cmds {
			commands[i] = command
		}
		return commands
	case *parse.CommandNode:
		return node.Args
	case *parse.ChainNode:
		return []parse.Node{node.Node}
	case *parse.TemplateNode:
		if node.Pipe != nil {
			return []parse.Node{node.Pipe}
		}
	}
	branch := branchOf(node)
	switch {
	case branch == nil:
		return nil
	case branch.ElseList == nil:
		return []parse.Node{branch.Pipe, branch.List}
	}
	return []parse.Node{branch.Pipe, branch.List, branch.ElseList}
}

func branchOf(node parse.Node) *parse.BranchNode {
	switch node := node.(type) {
	case *parse.IfNode:
		return &node.BranchNode
	case *parse.RangeNode:
		return &node.BranchNode
	case *parse.WithNode:
		return &node.BranchNode
	}
	return nil
}
