package bundle

import "strings"

// nearest returns the candidate that a mistyped word most likely means, or "" if none is close.
func nearest(word string, candidates []string) string {
	word = strings.ToLower(word)
	best, bestDistance := "", min(len(word)/4+1, 3)+1
	for _, candidate := range candidates {
		if difference := len(word) - len(candidate); max(difference, -difference) >= bestDistance {
			continue
		}
		if distance := editDistance(word, strings.ToLower(candidate)); distance < bestDistance && distance < len(word) {
			best, bestDistance = candidate, distance
		}
	}
	return best
}

// editDistance counts the insertions, deletions, replacements and swaps of neighbours that turn a into b.
func editDistance(a, b string) int {
	distances := make([][]int, len(a)+1)
	for i := range distances {
		distances[i] = make([]int, len(b)+1)
		for j := range distances[i] {
			if i == 0 || j == 0 {
				distances[i][j] = i + j
				continue
			}
			replaced := distances[i-1][j-1]
			if a[i-1] != b[j-1] {
				replaced++
			}
			distances[i][j] = min(replaced, distances[i-1][j]+1, distances[i][j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				distances[i][j] = min(distances[i][j], distances[i-2][j-2]+1)
			}
		}
	}
	return distances[len(a)][len(b)]
}

// didYouMean returns the next step for a word that is not among the candidates.
func didYouMean(word string, candidates []string, otherwise string) string {
	if near := nearest(word, candidates); near != "" {
		return `did you mean "` + near + `"?`
	}
	return otherwise
}
