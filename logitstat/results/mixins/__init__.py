"""The methods of `Results`, grouped by task. Each method delegates to a lower layer."""
