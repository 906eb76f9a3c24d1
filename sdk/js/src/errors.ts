/** A failed call. Write its message for a model: what happened, then what to do next. */
export class HaftError extends Error {
  readonly code: string;

  constructor(code: string, message: string, options?: ErrorOptions) {
    super(message, options);
    this.name = new.target.name;
    this.code = code;
  }
}

/** The caller can correct the call. */
export class InvalidArgumentsError extends HaftError {
  constructor(message: string, options?: ErrorOptions) {
    super("invalid_arguments", message, options);
  }
}

/** It isn't allowed, and trying again won't help. */
export class DeniedError extends HaftError {
  constructor(message: string, options?: ErrorOptions) {
    super("denied", message, options);
  }
}

export class NotFoundError extends HaftError {
  constructor(message: string, options?: ErrorOptions) {
    super("not_found", message, options);
  }
}

/** Something is in the way, or has changed. */
export class ConflictError extends HaftError {
  constructor(message: string, options?: ErrorOptions) {
    super("conflict", message, options);
  }
}

export class TimeoutError extends HaftError {
  constructor(message: string, options?: ErrorOptions) {
    super("timeout", message, options);
  }
}

/** It may work later. */
export class UnavailableError extends HaftError {
  constructor(message: string, options?: ErrorOptions) {
    super("unavailable", message, options);
  }
}

export class FailedError extends HaftError {
  constructor(message: string, options?: ErrorOptions) {
    super("failed", message, options);
  }
}

/** A handle has queued something for a person. It is for the caller, so let it pass. */
export class ApprovalRequiredError extends HaftError {
  constructor(message: string, options?: ErrorOptions) {
    super("approval_required", message, options);
  }
}
