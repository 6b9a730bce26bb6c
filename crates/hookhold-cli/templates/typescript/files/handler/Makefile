# `sam build` runs this in a copy of the folder.
build-CreditsFunction:
	rm -rf dist node_modules
	npm ci --include=dev
	npm run build
	cp -R dist/. package.json package-lock.json "$(ARTIFACTS_DIR)"
	cd "$(ARTIFACTS_DIR)" && npm ci --omit=dev
