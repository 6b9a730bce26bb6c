# `sam build` runs this in the project's root. The layer cannot simply name the file, which SAM would
# upload without zipping it, nor the root, which holds target/ and local data.
build-ConfigLayer:
	cp hookhold.toml "$(ARTIFACTS_DIR)"
