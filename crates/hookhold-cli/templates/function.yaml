  # Your handler. It only answers with a plan, so it needs no access to a table.
  CreditsFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: makefile
    Properties:
      FunctionName: {{name}}-credits # as in hookhold.toml
      CodeUri: ../handler
      Runtime: {{runtime}}
      Handler: handler.handler
      MemorySize: 256
      Timeout: 10

