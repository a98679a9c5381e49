package git

// DamageCache overwrites a part of each cached pack, which has no name to reach it by.
func (c *Client) DamageCache() {
	for _, entry := range c.cache.entries {
		_, _ = entry.objects.file.WriteAt([]byte("damage"), 20)
	}
}
